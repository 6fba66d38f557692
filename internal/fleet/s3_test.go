//go:build full

package fleet_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/fleet/drivers"
	"github.com/belay-run/belay/internal/testkit/servers"
)

func TestContractOnS3(t *testing.T) {
	s3 := servers.StartS3(t)
	setenv(t, s3.Env)
	bucket, err := drivers.New().Bucket(t.Context(), s3.URL)
	must(t, err)
	// A new server takes longer to store its first object than a worker waits.
	must(t, bucket.Put(t.Context(), "first", strings.NewReader("first")))
	must(t, bucket.Delete(t.Context(), "first"))
	keepsTheContract(t, s3.URL)
}
