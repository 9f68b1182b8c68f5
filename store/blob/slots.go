package blob

import (
	"context"
	"sync"
	"time"
)

// restTime is for how long a slot stays empty after storage throttled its request. A
// refusal comes back at once, so even a few slots could otherwise send thousands a second.
const restTime = 250 * time.Millisecond

// slots are a bucket's places for requests in flight.
type slots struct {
	// tokens holds one for each slot that is taken or withheld.
	tokens chan struct{}

	mu sync.Mutex
	// pace is nil if the number of slots is fixed.
	pace *pace
	// withheld counts the slots that lie above the pace's limit.
	withheld int
}

func newSlots(most int, p *pace) *slots {
	s := &slots{tokens: make(chan struct{}, most), pace: p}
	s.resize()
	return s
}

func (s *slots) limit() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cap(s.tokens) - s.surplus()
}

// surplus is how many slots should be withheld.
func (s *slots) surplus() int {
	if s.pace == nil {
		return 0
	}
	return cap(s.tokens) - s.pace.slots()
}

// acquire takes a free slot whatever the time, but waits for one only until sendBy.
func (s *slots) acquire(ctx context.Context, silenced <-chan struct{}) error {
	if s.tryAcquire() {
		return nil
	}
	select {
	case s.tokens <- struct{}{}:
		return nil
	case <-silenced:
		return errSilent
	case <-tooLate(ctx):
		return ErrUnsent
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *slots) tryAcquire() bool {
	select {
	case s.tokens <- struct{}{}:
		return true
	default:
		return false
	}
}

// release frees a slot, or withholds it if the limit has fallen.
func (s *slots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.withheld++
	s.resize()
}

// resize withholds free slots, or hands some out, as the limit asks.
func (s *slots) resize() {
	for s.withheld < s.surplus() && s.tryAcquire() {
		s.withheld++
	}
	for s.withheld > s.surplus() {
		<-s.tokens
		s.withheld--
	}
}

// answered tells the pace of an answer, and returns for how long its slot should rest.
func (s *slots) answered(a answer, sent time.Time) (rest time.Duration) {
	if s.pace == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pace.answered(a, sent, time.Now(), len(s.tokens) == cap(s.tokens))
	s.resize()
	if a.throttled {
		return restTime
	}
	return 0
}

func (s *slots) timedOut(sent time.Time) {
	if s.pace == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pace.timedOut(sent, time.Now())
}

func (s *slots) releaseAfter(rest time.Duration) {
	if rest > 0 {
		time.AfterFunc(rest, s.release)
		return
	}
	s.release()
}
