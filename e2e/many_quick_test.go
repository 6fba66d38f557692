//go:build !full

package e2e

var crowd = crowdSize{tasks: 16, jobs: 8}
