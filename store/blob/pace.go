package blob

import "time"

const (
	// A bucket's limit starts at firstSlots, and latency alone never takes it lower.
	firstSlots = 8
	// leastSlots leaves room beside a hung tenant's probe, however hard storage throttles.
	leastSlots = 4
	mostSlots  = 128

	// deepestCut is what is left of the limit after a refusal or a timeout. Slow answers cut it by less, if that will do.
	deepestCut = 0.7
	// holdTime is for how long the limit does not grow after a refusal.
	holdTime = 2 * time.Second
	// Answers are slow once they take slowFactor times their usual time, and jitter more.
	slowFactor = 2
	jitter     = 5 * time.Millisecond
)

// An answer is what one request tells about how well storage keeps up.
type answer struct {
	kind requestKind
	// throttled says that storage asked for fewer requests, and failed that it had a fault of its own.
	throttled, failed bool
}

// requestKind groups requests that should take about as long as each other.
type requestKind struct {
	method string
	status int
	// sizeClass is the number of bits in the length of the request's and the reply's bodies.
	sizeClass int
}

// A pace finds how many requests a bucket can have in flight. The limit doubles
// with each round trip until storage first falls behind, and from then on grows
// by one. It reads no clock and takes no lock.
type pace struct {
	limit float64
	// cutAt is when the limit last fell, and refusedAt when a refusal last made it fall.
	cutAt, refusedAt time.Time
	latencies        map[requestKind]*latency
}

func newPace() *pace { return &pace{limit: firstSlots, latencies: map[requestKind]*latency{}} }

func (p *pace) slots() int { return int(p.limit) }

// answered takes one answer. full says that every slot was taken: a limit that is not reached proves nothing.
func (p *pace) answered(a answer, sent, now time.Time, full bool) {
	switch {
	case a.throttled:
		// Requests that were in flight together are refused together, and count once.
		if !sent.Before(p.refusedAt) {
			p.refusedAt = now
			p.cut(deepestCut, leastSlots, now)
		}
	case a.failed:
		// Its speed says nothing.
	default:
		slow := p.isSlow(a.kind, now.Sub(sent), now)
		if full && !slow && now.Sub(p.refusedAt) >= holdTime {
			p.grow()
		}
	}
}

// timedOut takes a request that got no answer.
func (p *pace) timedOut(sent, now time.Time) {
	if !sent.Before(p.cutAt) {
		p.cut(deepestCut, firstSlots, now)
	}
}

func (p *pace) grow() {
	step := 1 / p.limit
	if p.cutAt.IsZero() {
		step = 1
	}
	p.limit = min(p.limit+step, mostSlots)
}

func (p *pace) cut(share, floor float64, now time.Time) {
	if p.limit > floor {
		p.limit = max(p.limit*share, floor)
		p.cutAt = now
	}
}

// latency follows one kind of request, in windows of about one round trip's answers.
type latency struct {
	// usual is the lowest mean of a window, and slow says that the last one was far above it.
	usual time.Duration
	slow  bool

	// The window in hand has count of its size answers.
	sum         time.Duration
	count, size int
}

// isSlow adds an answer to its kind's window, and cuts the limit when a slow window ends.
func (p *pace) isSlow(kind requestKind, took time.Duration, now time.Time) bool {
	l := p.latencies[kind]
	if l == nil {
		l = &latency{}
		p.latencies[kind] = l
	}
	if l.count == 0 {
		l.size = max(p.slots(), firstSlots)
	}
	l.sum += took
	l.count++
	if l.count < l.size {
		return l.slow
	}
	mean := l.sum / time.Duration(l.count)
	l.sum, l.count = 0, 0
	// With so few requests in flight, a store that is slower than it was is not slow because of them.
	if l.usual == 0 || mean < l.usual || p.slots() <= firstSlots {
		l.usual = mean
	}
	tolerated := slowFactor*l.usual + jitter
	l.slow = mean > tolerated
	if l.slow {
		p.cut(max(float64(tolerated)/float64(mean), deepestCut), firstSlots, now)
	}
	return l.slow
}
