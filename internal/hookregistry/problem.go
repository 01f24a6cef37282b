package hookregistry

import "cmp"

// Problem says why the last Load listed a name as broken.
func (r *Registry) Problem(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.dirProblem, r.files[name].problem)
}
