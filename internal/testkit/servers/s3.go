package servers

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/tools"
)

const (
	accessKey = "belay-test-access"
	secretKey = "belay-test-secret-key"
)

// S3 is SeaweedFS with one bucket, which only Env's key opens.
type S3 struct {
	*process
	URL string
	Env []string
}

// StartS3 returns once the bucket takes a file. Without the program the test is skipped, or in CI fails.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	program := tools.Require(t, tools.Seaweed)
	s := &S3{process: newProcess(t)}
	ports := s.freePorts(8)
	s.check(os.WriteFile(filepath.Join(s.dir, "s3.json"), fmt.Appendf(nil,
		`{"identities": [{"name": "belay", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "List", "Write"]}]}`, accessKey, secretKey), 0o600))
	s.argv = []string{
		program, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
		"-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=0", "-master.telemetry=false",
	}
	for i, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc"} {
		s.argv = append(s.argv, "-"+flag+"="+ports[i])
	}
	s.URL = "s3://belay?" + url.Values{"endpoint": {"http://127.0.0.1:" + ports[6]}, "use_path_style": {"true"}, "region": {"us-east-1"}, "prefix": {"fleet/"}}.Encode()
	s.Env = []string{"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_EC2_METADATA_DISABLED=true"}
	s.ready = func() error {
		file := "http://127.0.0.1:" + ports[4] + "/buckets/belay/ready"
		return errors.Join(request(http.MethodPut, file, strings.Repeat("x", 1<<16)), request(http.MethodGet, "http://127.0.0.1:"+ports[6]+"/status", ""))
	}
	s.Start()
	return s
}

func request(method, address, body string) error {
	r, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(r)
	if err != nil {
		return err
	}
	said, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s %s", method, address, response.Status, said)
	}
	return errors.Join(err, response.Body.Close())
}
