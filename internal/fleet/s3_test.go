//go:build full

package fleet_test

import (
	"testing"

	"github.com/belay-run/belay/internal/testkit/servers"
)

func TestContractOnS3(t *testing.T) {
	s3 := servers.StartS3(t)
	setenv(t, s3.Env)
	keepsTheContract(t, s3.URL)
}
