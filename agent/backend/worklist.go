package backend

// worklist is the set of gateways that one goroutine should look at. What
// gathers while it works becomes its next batch, so batching adds no delay.
// Client.mu guards add and take.
type worklist struct {
	gateways map[*served]struct{}
	wake     chan struct{}
}

func newWorklist() *worklist {
	return &worklist{gateways: map[*served]struct{}{}, wake: make(chan struct{}, 1)}
}

func (w *worklist) add(g *served) {
	w.gateways[g] = struct{}{}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *worklist) take() map[*served]struct{} {
	taken := w.gateways
	w.gateways = map[*served]struct{}{}
	return taken
}
