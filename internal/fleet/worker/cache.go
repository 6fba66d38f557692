package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/text"
)

const (
	// supplyTimeout is how long a coordinator has to notice a request for objects, and packTimeout how long it has to upload them.
	supplyTimeout = 20 * time.Second
	packTimeout   = 30 * time.Minute
	// maxHave is how many of its latest tips a cache names, and maxPacks how many packs it may have.
	maxHave, maxPacks = 500, 50
	haveFile          = "have"
)

var errUnanswered = errors.New("the coordinator does not send what the cache lacks")

// cache holds the objects that one project's coordinator has sent. It is also the sandboxes' project directory, with their package cache.
type cache struct {
	dir statedir.Dir
	// repos has one repository for each entry of the job's Objects.
	repos []*git.Repo
}

func (c *cache) lfs() git.LFSStore { return git.LFSStore(filepath.Join(c.dir.Root, "lfs")) }

func digest(of ...any) string { return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", of))) }

// fillCache fetches the objects that the cache lacks for the job. One job asks at a time, so that the next finds them there.
func (j *jobRun) fillCache(ctx context.Context) (c *cache, err error) {
	c = &cache{dir: statedir.Dir{Root: j.path(projectsDir, digest(path.Dir(string(j.id))))}}
	if err := os.MkdirAll(c.dir.Root, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(c.dir.Root, "lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock(), os.Chtimes(c.dir.Root, time.Time{}, time.Now())) }()
	var wants []fleet.RepoObjects
	for i, objects := range j.job.Objects {
		want, err := c.open(ctx, j.job, i)
		if err != nil {
			return nil, err
		}
		want.LFS = slices.DeleteFunc(slices.Clone(objects.LFS), c.lfs().Has)
		if len(want.Tips)+len(want.LFS) > 0 {
			wants = append(wants, want)
		}
	}
	if len(wants) == 0 {
		return c, nil
	}
	parts, err := j.want(ctx, wants)
	if err != nil {
		return c, err
	}
	var size uint64
	for _, part := range parts {
		if err := j.take(ctx, c, part); err != nil {
			return c, err
		}
		size += uint64(part.Data.Size)
	}
	j.sayf(j.id, "fetched %s of the repository", humanize.IBytes(size))
	return c, nil
}

// open opens or creates the job's i'th repository, and returns which tips it lacks and which it has.
func (c *cache) open(ctx context.Context, job fleet.JobSpec, i int) (want fleet.RepoObjects, err error) {
	objects, described := job.Objects[i], job.Input.Repos[i]
	dir := filepath.Join(c.dir.Root, "repos", digest(described.Path, fmt.Sprint(described.SHA256), described.Shallow))
	have, err := os.ReadFile(filepath.Join(dir, haveFile))
	var repo *git.Repo
	if errors.Is(err, fs.ErrNotExist) {
		if repo, err = git.Create(ctx, dir, described.SHA256); err == nil {
			err = repo.SetShallow(described.Shallow)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, haveFile), nil, 0o600)
		}
	} else if err == nil {
		repo, err = git.Open(ctx, dir)
	}
	if err != nil {
		return want, err
	}
	c.repos = append(c.repos, repo)
	present, err := repo.Existing(ctx, objects.Tips)
	slices.Sort(present)
	lacking := slices.DeleteFunc(slices.Clone(objects.Tips), func(tip git.OID) bool {
		_, found := slices.BinarySearch(present, tip)
		return found
	})
	return fleet.RepoObjects{Store: objects.Store, Tips: lacking, Have: append(present, text.Convert[git.OID](strings.Fields(string(have)))...)}, err
}

// want asks the coordinator for objects, and waits for its answer.
func (j *jobRun) want(ctx context.Context, wants []fleet.RepoObjects) ([]fleet.Part, error) {
	want, err := fleet.PutJSON(ctx, j.store, fleet.Label{Kind: fleet.WantBlob, Run: j.recorder.run}, wants)
	if err != nil {
		return nil, err
	}
	j.ask(want)
	answers := func(kind fleet.Kind) ([]fleet.Ref, error) { return j.store.List(ctx, kind+"."+fleet.Kind(want.Sum())) }
	for asked, timeout := time.Now(), supplyTimeout; ctx.Err() == nil; time.Sleep(min(10*time.Millisecond+time.Since(asked)/10, flushInterval)) {
		if supplies, err := answers(fleet.SupplyBlob); err != nil {
			return nil, err
		} else if len(supplies) > 0 {
			return fleet.GetJSON[[]fleet.Part](ctx, j.store, supplies[0])
		}
		if time.Since(asked) > timeout {
			if promises, err := answers(fleet.PromiseBlob); len(promises) == 0 || timeout == packTimeout {
				return nil, errors.Join(errUnanswered, err)
			}
			timeout = packTimeout
		}
	}
	return nil, context.Cause(ctx)
}

func (j *jobRun) take(ctx context.Context, c *cache, part fleet.Part) error {
	if part.LFS != "" {
		return j.fetchLFS(ctx, part, c.lfs())
	}
	i := slices.IndexFunc(j.job.Objects, func(s fleet.RepoObjects) bool { return s.Store == part.Store })
	if i < 0 {
		return fmt.Errorf("a pack is for no repository: %w", fleet.ErrDamaged)
	}
	repo, path := c.repos[i], c.repos[i].Path(haveFile)
	if err := j.store.Read(ctx, part.Data, func(pack io.Reader) error { return repo.ReadPack(ctx, pack) }); err != nil {
		return err
	}
	if packs, _ := os.ReadDir(filepath.Join(repo.Objects(), "pack")); len(packs) > 2*maxPacks { // Each has an index.
		if err := repo.Compact(ctx); err != nil {
			return err
		}
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	head := string(j.job.Input.Repos[i].Head)
	have := slices.DeleteFunc(strings.Fields(string(old)), func(oid string) bool { return oid == head })
	return renameio.WriteFile(path, []byte(strings.Join(append(have[max(0, len(have)-maxHave):], head), "\n")), 0o600)
}

// fetchLFS downloads an LFS object. Its id and its blob's hash must be the same.
func (j *jobRun) fetchLFS(ctx context.Context, part fleet.Part, store git.LFSStore) error {
	if string(part.LFS) != part.Data.Sum() {
		return fmt.Errorf("the LFS object %q: %w", part.LFS, fleet.ErrDamaged)
	}
	return j.store.Download(ctx, part.Data, store.Path(part.LFS))
}
