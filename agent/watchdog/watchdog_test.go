package watchdog

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyOverdueWorkIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dog Watchdog
		want := func(name string) {
			t.Helper()
			if loop, stuck := dog.Stuck(); loop != name || stuck != (name != "") {
				t.Errorf("got %q, %v; want %q", loop, stuck, name)
			}
		}
		done := dog.Working("store", time.Minute)
		time.Sleep(time.Minute)
		want("")
		dog.Working("store", time.Minute)() // other work of that name comes and goes
		time.Sleep(time.Second)
		want("store")
		done()
		want("")
	})
}
