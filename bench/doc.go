// Package bench holds belay to its speed and memory targets. Run it with
// "make bench"; a benchmark that misses its target fails.
//
// Times differ between machines and from minute to minute, so speed is given
// as a ratio to one git status, measured in turns with it in the same run.
package bench
