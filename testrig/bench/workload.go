package main

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
)

// message is one SMS, in either direction.
type message struct {
	number string // the other party's
	text   string
	report bool
}

// workload is a kind of message.
type workload struct {
	characters int
	alphabet   string
	oneNumber  bool
	report     bool
}

const (
	latin    = "abcdefghijklmnopqrstuvwxyz"
	cyrillic = "абвгдежзиклмнопрстуфхцчшэюя"
)

var plain = workload{characters: 70, alphabet: latin}

var lastSerial atomic.Int64

// messages makes texts that differ from all others of the run, and are random so
// that compression flatters nobody.
func (w workload) messages(count int) []message {
	letters, made := []rune(w.alphabet), make([]message, count)
	for i := range made {
		serial := lastSerial.Add(1)
		text := []rune(fmt.Sprint(serial, " "))
		for len(text) < w.characters {
			text = append(text, letters[rand.IntN(len(letters))])
		}
		if w.oneNumber {
			serial = 0
		}
		made[i] = message{fmt.Sprintf("+1555%07d", serial), string(text), w.report}
	}
	return made
}

// key is what must survive the journey.
func (m message) key() string { return m.number + " " + m.text }
