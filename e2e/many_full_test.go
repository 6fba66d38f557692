//go:build full

package e2e

var crowd = crowdSize{tasks: 64, jobs: 16, race: true}
