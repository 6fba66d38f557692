package hold

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
)

const (
	journal    = "pushes.jsonl"
	maxJournal = 64 << 20
	// withdraw cancels every push so far. It is both the helper's argument and the line in the journal.
	withdraw = "withdraw"
)

// record adds one git push to the journal, in one write.
func (s Spec) record(pushes []gate.HeldPush) error {
	line, err := json.Marshal(pushes)
	if err != nil {
		return err
	}
	return s.appendLine(line)
}

// RecordSent notes that pushes have gone out.
func (s Spec) RecordSent(pushes []gate.HeldPush) error {
	waiting, err := s.Pushes()
	sent := slices.DeleteFunc(slices.Clone(pushes), func(push gate.HeldPush) bool {
		return !slices.ContainsFunc(waiting, func(earlier gate.HeldPush) bool { return earlier.Target() == push.Target() })
	})
	if err != nil || len(sent) == 0 {
		return err
	}
	for i := range sent {
		sent[i].Sent = true
	}
	return s.record(sent)
}

func (s Spec) appendLine(line []byte) error {
	f, err := os.OpenFile(s.path(journal), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	return errors.Join(err, f.Sync(), f.Close())
}

// Pushes returns the pushes that wait: the latest for each remote ref.
func (s Spec) Pushes() ([]gate.HeldPush, error) {
	data, err := scan.ReadFile(s.path(journal), maxJournal)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return s.Earlier, fmt.Errorf("read the held pushes: %w", err)
	}
	all := slices.Clone(s.Earlier)
	// An unfinished last line is a push that git never got an answer to.
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		if string(line) == withdraw+"\n" {
			all = nil
			continue
		}
		var pushes []gate.HeldPush
		if json.Unmarshal(line, &pushes) != nil || slices.ContainsFunc(pushes, unsound) {
			return s.Earlier, fmt.Errorf("the journal of held pushes is damaged: %s", s.path(journal))
		}
		all = append(all, pushes...)
	}
	latest := map[string]int{}
	for i, push := range all {
		latest[push.Target()] = i
	}
	var waiting []gate.HeldPush
	for i, push := range all {
		if latest[push.Target()] == i && !push.Sent {
			waiting = append(waiting, push)
		}
	}
	return waiting, nil
}

// Standing returns pushes, less those that a guard has refused and whose ref the agent has moved since. It may have given them up.
func Standing(ctx context.Context, pushes []gate.HeldPush) (standing []gate.HeldPush, err error) {
	for _, push := range pushes {
		now := push.OID
		if push.Stopped {
			if now, err = Current(ctx, push); err != nil {
				return nil, err
			}
		}
		if now == push.OID {
			standing = append(standing, push)
		}
	}
	return standing, nil
}

// unsound reports whether p is a record that the helper cannot have written.
func unsound(p gate.HeldPush) bool {
	return p.Repo == nil || p.URL == "" || !p.To.Plausible() || p.To.Under(git.Namespace) || !p.OID.Sound() || !p.Lease.Sound() ||
		p.Follows != "" && p.Follows != "HEAD" && !p.Follows.Plausible() || p.Tracking != "" && !p.Tracking.Under(git.Remotes)
}

// Current returns the object that a held push would send now. It is "" if the pushed branch or tag has been
// deleted since, unless the branch was pushed under another name and its work is merged into HEAD.
func Current(ctx context.Context, push gate.HeldPush) (git.OID, error) {
	if push.Follows == "" || !push.Repo.Exists() {
		return push.OID, nil
	}
	oid, err := push.Repo.ResolveObject(ctx, string(push.Follows))
	if err == nil && oid == "" && push.Follows.Under(git.Branches) {
		return mergedAway(ctx, push)
	} else if oid == "" && !push.Follows.Under(git.Tags) {
		oid = push.OID
	}
	if err != nil || push.Follows != "HEAD" {
		return oid, err
	}
	// A detached HEAD is followed only while it goes on from what was pushed.
	if branch, err := push.Repo.Branch(ctx); branch != "" || err != nil {
		return push.OID, err
	}
	if onward, err := push.Repo.Contains(ctx, oid, push.OID); !onward || err != nil {
		return push.OID, err
	}
	return oid, nil
}

// mergedAway is Current for a push whose branch is gone.
func mergedAway(ctx context.Context, push gate.HeldPush) (git.OID, error) {
	if push.To == push.Follows {
		return "", nil
	}
	head, err := push.Repo.Resolve(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	if merged, err := push.Repo.Contains(ctx, head, push.OID); !merged {
		return "", err
	}
	return push.OID, nil
}

// Counting returns opts for a done check of repo that counts the held pushes as made.
func (s Spec) Counting(ctx context.Context, opts donecheck.Options, repo *git.Repo, pushes []gate.HeldPush) donecheck.Options {
	if opts.Pushed {
		opts.HeldOn = pending(ctx, repo, pushes)
	}
	for _, push := range pushes {
		// A push does not count if the run may yet refuse it for its branch.
		if s.Branches == nil && push.Repo.CommonDir == repo.CommonDir {
			opts.HeldAside = append(opts.HeldAside, string(push.OID))
		}
	}
	return opts
}

// pending returns a donecheck.Options.HeldOn function. Given a branch of repo and its tip, that
// function lists the commits that the held pushes will send to the branch's push target.
func pending(ctx context.Context, repo *git.Repo, pushes []gate.HeldPush) func(branch, head string) ([]string, error) {
	if len(pushes) == 0 {
		return nil
	}
	return func(branch, head string) (commits []string, err error) {
		config, err := repo.Config(ctx)
		if err != nil {
			return nil, err
		}
		tracking := config.PushTarget(branch).Tracking
		for _, push := range pushes {
			if push.Repo.CommonDir != repo.CommonDir || push.Tracking != tracking {
				continue
			}
			oid := git.OID(head)
			if push.Follows != git.BranchRef(branch) || oid == "" {
				if oid, err = Current(ctx, push); err != nil {
					return nil, err
				}
			}
			commits = append(commits, string(oid))
		}
		return commits, nil
	}
}
