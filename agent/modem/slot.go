package modem

import (
	"sync"

	"github.com/cellpost/cellpost/agent/clock"
)

// Service is what the modem can do at present. The zero value is nothing.
type Service struct {
	// Modem is nil unless messages can be read.
	Modem *Modem
	// Generation changes whenever the modem has been set up or has had a fault.
	Generation int
	CanSend    bool
	// SIM is the ICCID.
	SIM string
	// NoSIM is set once a reset has confirmed that there is none.
	NoSIM bool
}

// Slot is where the supervisor leaves the Service for those who use it.
type Slot struct {
	mu       sync.Mutex
	service  Service
	watchers []clock.Alarm
	// Complaints rings when a user has found the service broken.
	Complaints clock.Alarm
}

// NewSlot returns an empty Slot.
func NewSlot() *Slot { return &Slot{Complaints: clock.NewAlarm()} }

// Watch rings alarm at every change.
func (s *Slot) Watch(alarm clock.Alarm) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, alarm)
}

// Get returns the present service.
func (s *Slot) Get() Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.service
}

// Offer replaces the service. It chooses the Generation itself: a new one if
// fresh is set, or if there was no modem before.
func (s *Slot) Offer(service Service, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	service.Generation = s.service.Generation
	if fresh || service.Modem != s.service.Modem {
		service.Generation++
	}
	if service != s.service {
		s.service = service
		for _, alarm := range s.watchers {
			alarm.Ring()
		}
	}
}

// Complain withdraws a service that failed, until the supervisor has checked it.
func (s *Slot) Complain(failed Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.service == failed {
		s.service = Service{Generation: failed.Generation, SIM: failed.SIM}
		s.Complaints.Ring()
	}
}
