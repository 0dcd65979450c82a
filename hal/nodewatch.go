package hal

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// nodeWatch signals when files whose paths start with given prefixes come, go
// or change owner. The last matters: udev grants access after a node appears.
type nodeWatch struct {
	changed  chan struct{}
	prefixes []string
	watcher  *fsnotify.Watcher // nil without inotify: then nothing is signalled
}

func watchNodes(prefixes ...string) *nodeWatch {
	w := &nodeWatch{changed: make(chan struct{}, 1)}
	for _, prefix := range prefixes {
		if absolute, err := filepath.Abs(prefix); err == nil {
			w.prefixes = append(w.prefixes, absolute)
		}
	}
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		w.watcher = watcher
		go w.run(w.arm())
	}
	return w
}

// arm watches the directories of the prefixes and of their symlinks' targets,
// and returns all those paths. Directories come and go too, as /dev/serial
// does with its last device, so it settles for the nearest that exists.
func (w *nodeWatch) arm() []string {
	paths := slices.Clone(w.prefixes)
	for _, link := range w.prefixes {
		if target, err := os.Readlink(link); err == nil {
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(link), target)
			}
			paths = append(paths, target)
		}
	}
	for _, path := range paths {
		// Look again after each step: a deeper one may have appeared unseen.
		for watched := ""; ; {
			dir := nearestExisting(filepath.Dir(path))
			if dir == watched {
				break
			}
			_ = w.watcher.Add(dir) // a missed hint only costs time
			watched = dir
		}
	}
	return paths
}

func (w *nodeWatch) run(paths []string) {
	for {
		select {
		case event, open := <-w.watcher.Events:
			if !open {
				return
			}
			concerns := func(path string) bool {
				return strings.HasPrefix(event.Name, path) || strings.HasPrefix(path, event.Name+"/")
			}
			if event.Op == fsnotify.Write || !slices.ContainsFunc(paths, concerns) {
				continue
			}
		case _, open := <-w.watcher.Errors: // events may have been lost
			if !open {
				return
			}
		}
		paths = w.arm()
		notify(w.changed)
	}
}

func (w *nodeWatch) close() {
	if w.watcher != nil {
		w.watcher.Close()
	}
}
