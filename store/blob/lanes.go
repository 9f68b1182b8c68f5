package blob

import (
	"context"
	"sync"
	"time"
)

const (
	// probeWait is for how long after a probe began the lane's other requests wait for its outcome.
	probeWait = time.Second
	// maxLanes is how many lanes there may be before silent ones that nobody uses are forgotten.
	maxLanes = 1024
)

const errSilent = noAnswer("storage does not answer: an earlier request timed out, so this one was not sent")

// lanes keeps a lane for each tenant that has requests under way, or is silent.
type lanes struct {
	mu       sync.Mutex
	byTenant map[string]*lane
}

// A lane is one tenant's requests to one bucket. It falls silent when one of
// them times out and none was answered since that one was sent. It then lets
// one request through at a time, the probe, until any is answered.
type lane struct {
	visits  int
	answers uint64
	silent  bool
	// silenced is closed, and replaced, each time the lane falls silent.
	silenced chan struct{}
	// probe is nil unless a probe is under way. It is closed when the probe or the silence ends.
	probe      chan struct{}
	probeBegan time.Time
}

func (l *lane) endProbe() {
	if l.probe != nil {
		close(l.probe)
		l.probe = nil
	}
}

// A visit is one request's way through its lane: enter, admit, start, perhaps
// answered or timedOut, and leave.
type visit struct {
	lanes  *lanes
	tenant string
	lane   *lane

	silenced      chan struct{} // the lane's, when the request was admitted
	probe         chan struct{} // the lane's, if this request is the probe
	answersAtSend uint64
}

func (ls *lanes) enter(tenant string) *visit {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byTenant[tenant]
	if l == nil {
		l = &lane{silenced: make(chan struct{})}
		ls.byTenant[tenant] = l
	}
	l.visits++
	return &visit{lanes: ls, tenant: tenant, lane: l}
}

// admit returns nil once the request may queue for a slot.
func (v *visit) admit(ctx context.Context) error {
	probe, began := v.tryAdmit()
	if probe == nil {
		return nil
	}
	patience := time.After(time.Until(began.Add(probeWait)))
	for probe != nil {
		select {
		case <-probe:
			probe, _ = v.tryAdmit()
		case <-patience:
			return errSilent
		case <-tooLate(ctx):
			return errSilent
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// tryAdmit returns the probe to wait for and when it began, or nil if the request is admitted.
func (v *visit) tryAdmit() (<-chan struct{}, time.Time) {
	v.lanes.mu.Lock()
	defer v.lanes.mu.Unlock()
	if v.lane.probe != nil {
		return v.lane.probe, v.lane.probeBegan
	}
	if v.lane.silent {
		v.probe = make(chan struct{})
		v.lane.probe = v.probe
		v.lane.probeBegan = time.Now()
	}
	v.silenced = v.lane.silenced
	return nil, time.Time{}
}

// start refuses a request whose lane fell silent just as it got its slot.
func (v *visit) start() error {
	v.lanes.mu.Lock()
	defer v.lanes.mu.Unlock()
	if v.silenced != v.lane.silenced {
		return errSilent
	}
	v.answersAtSend = v.lane.answers
	return nil
}

func (v *visit) answered() {
	v.lanes.mu.Lock()
	defer v.lanes.mu.Unlock()
	v.lane.answers++
	v.lane.silent = false
	v.lane.endProbe()
}

func (v *visit) timedOut() {
	v.lanes.mu.Lock()
	defer v.lanes.mu.Unlock()
	if v.lane.silent || v.lane.answers != v.answersAtSend {
		return
	}
	v.lane.silent = true
	close(v.lane.silenced)
	v.lane.silenced = make(chan struct{})
}

func (v *visit) leave() {
	v.lanes.mu.Lock()
	defer v.lanes.mu.Unlock()
	if v.probe == v.lane.probe {
		v.lane.endProbe()
	}
	v.lane.visits--
	if v.lane.visits == 0 && !v.lane.silent {
		delete(v.lanes.byTenant, v.tenant)
	}
	v.lanes.trim()
}

// trim forgets idle lanes past maxLanes. Such a tenant's silence costs one more time limit to find again.
func (ls *lanes) trim() {
	if len(ls.byTenant) <= maxLanes {
		return
	}
	for tenant, l := range ls.byTenant {
		if l.visits == 0 {
			delete(ls.byTenant, tenant)
			return
		}
	}
}
