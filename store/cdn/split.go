package cdn

import (
	"fmt"
	"math/rand/v2"
)

// maxSplits bounds the calls that one batch costs in one attempt, since a provider may refuse every path.
// It is enough to single out two paths of the largest batch.
const maxSplits = 16

// sendSplitting sends a batch. If the provider refuses it for its paths, it sends the halves, and so on,
// until the paths at fault stand alone. It returns what was not accepted, and why.
func sendSplitting(batch []Path, send func([]Path) *Error) (left []Path, cause *Error) {
	splits := 0
	for todo := [][]Path{batch}; len(todo) > 0; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		failure := send(next)
		switch {
		case failure == nil:
			continue
		case !failure.local:
			left = append(left, next...)
			for _, unsent := range todo {
				left = append(left, unsent...)
			}
			return left, failure
		case len(next) == 1:
			failure.text = fmt.Sprintf("the path %.200q is refused: %s", next[0].Key, failure.text)
			cause = failure
		case splits < maxSplits:
			splits++
			todo = append(todo, halves(next)...)
			continue
		case cause == nil:
			cause = failure
		}
		left = append(left, next...)
	}
	return left, cause
}

// halves come in either order, so that the same refused paths do not use up the splits of every attempt.
func halves(batch []Path) [][]Path {
	first, second := batch[:len(batch)/2], batch[len(batch)/2:]
	if rand.N(2) == 0 {
		return [][]Path{first, second}
	}
	return [][]Path{second, first}
}
