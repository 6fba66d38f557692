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
	// supplyTimeout is how long a coordinator has to notice a want, and packTimeout to fill it.
	supplyTimeout = 20 * time.Second
	packTimeout   = 30 * time.Minute
	// maxHave is how many of its latest tips a cache names, and maxPacks how many packs it may have.
	maxHave, maxPacks = 500, 50
	haveFile          = "have"
)

var errUnanswered = errors.New("the coordinator does not send what the cache lacks")

// cache holds what one project's coordinator has sent. It also stands for the project, with the sandboxes' package cache.
type cache struct {
	dir statedir.Dir
	// repos go with a job's stock.
	repos []*git.Repo
}

func (c *cache) lfs() git.LFSStore { return git.LFSStore(filepath.Join(c.dir.Root, "lfs")) }

func (c *cache) lock() *flock.Flock { return flock.New(filepath.Join(c.dir.Root, "lock")) }

func digest(of ...any) string { return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", of))) }

// stock brings the cache up to the job. One piece asks at a time, so that the next finds what that was sent.
func (p *piece) stock(ctx context.Context) (c *cache, err error) {
	c = &cache{dir: statedir.Dir{Root: p.path(projectsDir, digest(path.Dir(string(p.id))))}}
	if err := os.MkdirAll(c.dir.Root, 0o700); err != nil {
		return nil, err
	}
	lock := c.lock()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock(), os.Chtimes(c.dir.Root, time.Time{}, time.Now())) }()
	var wants []fleet.Stock
	for i, stock := range p.job.Stock {
		want, err := c.open(ctx, p.job, i)
		if err != nil {
			return nil, err
		}
		if want.LFS = slices.DeleteFunc(slices.Clone(stock.LFS), c.lfs().Has); len(want.Tips)+len(want.LFS) > 0 {
			wants = append(wants, want)
		}
	}
	if len(wants) == 0 {
		return c, nil
	}
	parts, err := p.want(ctx, wants)
	var size uint64
	for i := 0; i < len(parts) && err == nil; i++ {
		size, err = size+uint64(parts[i].Data.Size), p.take(ctx, c, parts[i])
	}
	if err == nil {
		p.sayf(p.id, "fetched %s of the repository", humanize.IBytes(size))
	}
	return c, err
}

// open adds the repository for one stock of a job, and says what it lacks and what it has.
func (c *cache) open(ctx context.Context, job fleet.Job, i int) (want fleet.Stock, err error) {
	stock, described := job.Stock[i], job.Cargo.Repos[i]
	dir := filepath.Join(c.dir.Root, "repos", digest(described.Path, fmt.Sprint(described.SHA256), described.Shallow))
	have, err := os.ReadFile(filepath.Join(dir, haveFile))
	var repo *git.Repo
	if errors.Is(err, fs.ErrNotExist) {
		if repo, err = git.Create(ctx, dir, described.SHA256); err == nil {
			err = repo.SetShallow(described.Shallow)
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, haveFile), nil, 0o600)
			}
		}
	} else if err == nil {
		repo, err = git.Open(ctx, dir)
	}
	if err != nil {
		return want, err
	}
	c.repos = append(c.repos, repo)
	present, err := repo.Existing(ctx, stock.Tips)
	slices.Sort(present)
	lacking := slices.DeleteFunc(slices.Clone(stock.Tips), func(tip git.OID) bool {
		_, found := slices.BinarySearch(present, tip)
		return found
	})
	return fleet.Stock{Store: stock.Store, Tips: lacking, Have: append(present, text.Convert[git.OID](strings.Fields(string(have)))...)}, err
}

// want asks the coordinator, and waits for its answer.
func (p *piece) want(ctx context.Context, wants []fleet.Stock) ([]fleet.Part, error) {
	want, err := fleet.PutJSON(ctx, p.shelf, fleet.Label{Kind: fleet.WantBlob, Run: p.recorder.run}, wants)
	if err != nil {
		return nil, err
	}
	p.ask(want)
	answers := func(kind fleet.Kind) ([]fleet.Ref, error) { return p.shelf.List(ctx, kind+"."+fleet.Kind(want.Sum())) }
	for asked, patience := time.Now(), supplyTimeout; ctx.Err() == nil; time.Sleep(min(10*time.Millisecond+time.Since(asked)/10, pulse)) {
		if supplies, err := answers(fleet.SupplyBlob); err != nil {
			return nil, err
		} else if len(supplies) > 0 {
			return fleet.GetJSON[[]fleet.Part](ctx, p.shelf, supplies[0])
		}
		if time.Since(asked) > patience {
			if promises, err := answers(fleet.PromiseBlob); len(promises) == 0 || patience == packTimeout {
				return nil, errors.Join(errUnanswered, err)
			}
			patience = packTimeout
		}
	}
	return nil, context.Cause(ctx)
}

func (p *piece) take(ctx context.Context, c *cache, part fleet.Part) error {
	if part.LFS != "" {
		return p.fetchLFS(ctx, part, c.lfs())
	}
	i := slices.IndexFunc(p.job.Stock, func(s fleet.Stock) bool { return s.Store == part.Store })
	if i < 0 {
		return fmt.Errorf("a pack is for no repository: %w", fleet.ErrDamaged)
	}
	repo, path := c.repos[i], c.repos[i].Path(haveFile)
	if err := p.shelf.Read(ctx, part.Data, func(pack io.Reader) error { return repo.ReadPack(ctx, pack) }); err != nil {
		return err
	}
	if packs, _ := os.ReadDir(filepath.Join(repo.Objects(), "pack")); len(packs) > 2*maxPacks { // Each has an index.
		if err := repo.Compact(ctx); err != nil {
			return err
		}
	}
	old, err := os.ReadFile(path)
	head := string(p.job.Cargo.Repos[i].Head)
	have := slices.DeleteFunc(strings.Fields(string(old)), func(oid string) bool { return oid == head })
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(strings.Join(append(have[max(0, len(have)-maxHave):], head), "\n")), 0o600)
}

// fetchLFS stores a large file, which is named by its hash as its blob is.
func (p *piece) fetchLFS(ctx context.Context, part fleet.Part, store git.LFSStore) error {
	if string(part.LFS) != part.Data.Sum() {
		return fmt.Errorf("the LFS object %q: %w", part.LFS, fleet.ErrDamaged)
	}
	return p.shelf.Download(ctx, part.Data, store.Path(part.LFS))
}
