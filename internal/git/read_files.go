package git

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ReadFiles returns the content of those of paths that rev has, with one process. Together they may have limit bytes.
func (r *Repo) ReadFiles(ctx context.Context, rev string, paths []string, limit int) (map[string]string, error) {
	var asked strings.Builder
	for _, path := range paths {
		asked.WriteString(rev + ":" + path + "\n")
	}
	out, err := r.outputUpTo(ctx, limit, command("cat-file", "--batch=%(objectsize)").input(asked.String()))
	if errors.Is(err, errFull) {
		return nil, fmt.Errorf("it is over %d MiB", limit>>20)
	} else if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, path := range paths {
		var header string
		header, out, _ = strings.Cut(out, "\n")
		if strings.HasSuffix(header, " missing") {
			continue
		}
		size, err := strconv.Atoi(header)
		if err != nil || size >= len(out) {
			return nil, fmt.Errorf("git cat-file answered %q", header)
		}
		files[path], out = out[:size], out[size+1:]
	}
	return files, nil
}
