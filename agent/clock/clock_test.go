package clock

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestNeverStaysNever(t *testing.T) {
	if Never.Add(time.Hour) != Never || Instant(5).Add(Never.Sub(0)) != Never || Instant(5).Add(-2) != 3 {
		t.Error("Add wraps, or miscounts")
	}
}

func TestTheNetworkStandsInForAnUnsetClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		system, network, trusted := Earliest.AddDate(1, 0, 0), Earliest.AddDate(2, 0, 0), false
		wall := NewWall(func() time.Time { return system }, func() bool { return trusted })
		want := func(then time.Time, wantSet bool) {
			t.Helper()
			if now, set := wall.Now(); !now.Equal(then) || set != wantSet {
				t.Errorf("got %v, %v; want %v, %v", now, set, then, wantSet)
			}
		}
		wall.Learn(time.Date(1980, 1, 6, 0, 0, 0, 0, time.UTC))
		want(system, false)
		wall.Learn(network)
		time.Sleep(time.Hour)
		want(network.Add(time.Hour), true)
		trusted = true
		want(system, true)
	})
}

func TestRingsAddUpToOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		alarm, start := NewAlarm(), time.Now()
		alarm.Ring()
		alarm.Ring()
		for i, seconds := range []float64{0, 60, 90} {
			if alive := alarm.Wait(ctx, time.Minute); alive != (i < 2) || time.Since(start).Seconds() != seconds {
				t.Errorf("wait %d gave %v after %v", i, alive, time.Since(start))
			}
		}
	})
}
