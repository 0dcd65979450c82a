package console

import (
	"encoding/json"
	"os"

	"github.com/google/renameio/v2"

	"github.com/cellpost/cellpost/agent/config"
)

// ledger outlives the console, in a file beside the settings.
type ledger struct {
	// Failures counts the wrong guesses since the last right one.
	Failures int `json:"failures"`
	// Hash is the password of the last sound settings: "" if they had none, and nil
	// if there were none.
	Hash *string `json:"hash"`
}

// LedgerPath is where the Gate keeps its count of guesses, and a copy of the hash.
func (g *Gate) LedgerPath() string { return g.Settings + ".console" }

func (g *Gate) load() (kept ledger) {
	text, _ := os.ReadFile(g.LedgerPath())
	_ = json.Unmarshal(text, &kept) // a lost ledger is an empty one
	kept.Failures = max(kept.Failures, g.failures)
	return kept
}

func (g *Gate) save(kept ledger) error {
	g.failures = kept.Failures
	text, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	return renameio.WriteFile(g.LedgerPath(), text, 0o600)
}

// KeptHash is the hash of the last password known to be right, or "".
func (g *Gate) KeptHash() string {
	if hash := g.load().Hash; hash != nil {
		return *hash
	}
	return ""
}

// Remember copies the hash of sound settings, against the day when they are not.
func (g *Gate) Remember() {
	found, _, sound, _ := g.read()
	if !sound {
		return
	}
	kept, hash := g.load(), found.PasswordHash
	if found.Password != "" {
		if (config.Console{PasswordHash: g.KeptHash()}).Accepts(found.Password) {
			return
		}
		hash, _ = config.HashPassword(found.Password) // the settings are valid
	}
	if kept.Hash == nil || *kept.Hash != hash {
		kept.Hash = &hash
		_ = g.save(kept) // Admit is slow if this cannot be written
	}
}
