// Package wire is the protocol between the coordinator and the guest, which is belay inside a sandbox.
// The coordinator trusts nothing that comes from inside.
package wire

import (
	"path"
	"slices"
	"strconv"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// A request names the earliest format that can express it, and the guest refuses a format that it does not know.
const (
	Format = 1
	// ResumeFormat is that of a request whose input has a Resume.
	ResumeFormat = 2
)

// The paths and addresses inside a sandbox. Inbound and Binary are read-only.
const (
	Root    = "/belay"
	Work    = Root + "/work"
	Home    = Root + "/home"
	State   = Root + "/state"
	Cache   = Root + "/cache"
	Inbound = Root + "/in"
	Binary  = Root + "/bin/belay"
	// IgnoredFiles, if Inbound has it, is an archive of the ignored files that the agent made in another clone.
	IgnoredFiles = "ignored.tar.gz"
	// Proxy is the one way out, to the allowed hosts and to the provider.
	Proxy = "127.0.0.1:17380"
	// Verb is the argument that makes belay run as the guest.
	Verb = "sandbox-guest"
)

// Request is all that one start of a sandbox is to do, in the order of its fields.
type Request struct {
	Format int      `json:"format"`
	Env    []string `json:"env"`
	// Files go into Home.
	Files map[string]string `json:"files,omitempty"`
	// Forward are the ports of the host's loopback that may be reached.
	Forward []int `json:"forward,omitempty"`
	// Memory and Processes are the limits that must be in force.
	Memory    int64 `json:"memory,omitempty"`
	Processes int   `json:"processes,omitempty"`
	// Agent has no real key.
	Agent   agent.Config `json:"agent"`
	BaseURL string       `json:"base_url,omitempty"`
	APIKey  string       `json:"api_key,omitempty"`
	// Probe, if set, names the programs that must run inside.
	Probe []string `json:"probe,omitempty"`
	Input *Input   `json:"cargo,omitempty"`
	Terms Terms    `json:"terms"`

	Work *work.Spec        `json:"work,omitempty"`
	Exec *executor.Command `json:"exec,omitempty"`
	// WantOutput asks for the tree as it is at the end.
	WantOutput bool `json:"ship,omitempty"`
}

// Terms are the settings that stay the same for every start in one clone.
type Terms struct {
	// Prefix leads from the top of the clone to the project.
	Prefix text.Raw `json:"prefix,omitempty"`
	// Base is the commit that the task started from. Carried are the paths that were the task's before the clone was made.
	Base    git.OID    `json:"base"`
	Carried []text.Raw `json:"carried,omitempty"`
	// Hold comes without its paths, which the guest fills in.
	Hold    hold.Spec `json:"hold"`
	MaxFile int64     `json:"max_file"`
	// Caches names more cache directories.
	Caches []string `json:"caches,omitempty"`
	// Portable is true if the work may go on in another clone, so that each output needs a GitState.
	Portable bool `json:"travels,omitempty"`
}

// Input describes the working tree that goes into a sandbox. Its objects are in Inbound.
type Input struct {
	// Repos are the project's repository, then its submodules, outer ones first.
	Repos []Repo `json:"repos"`
	// Snapshot, if set, is what the tree is to become.
	Snapshot git.OID `json:"snapshot,omitempty"`
	Branch   string  `json:"branch"`
	Resume   *Resume `json:"resume,omitempty"`
}

// Resume is the agent's own work from another clone, which WORK goes on with.
type Resume struct {
	// Snapshot, if set, is what the tree becomes.
	Snapshot git.OID `json:"snapshot,omitempty"`
	Detached bool    `json:"detached,omitempty"`
	// Loose are its stashes and stray commits, where there is no Snapshot to name them.
	Loose    []git.OID `json:"loose,omitempty"`
	GitState *GitState `json:"sides,omitempty"`
	// Changed is true if the coordinator has changed the tree since, which aborts the unfinished operation.
	Changed bool `json:"changed,omitempty"`
}

// GitState is what a clone has besides its snapshot. Only another clone reads it.
type GitState struct {
	Branches []git.Tip `json:"branches,omitempty"`
	// Operation has git's files for a merge or rebase that is under way.
	Operation map[string]text.Raw `json:"operation,omitempty"`
}

// Repo describes one repository of an input.
type Repo struct {
	Path    text.Raw  `json:"path"`
	Store   Store     `json:"store"`
	SHA256  bool      `json:"sha256,omitempty"`
	Shallow []git.OID `json:"shallow,omitempty"`
	// Head is checked out, and Config and Exclude are written, when the repository is created.
	Head    git.OID    `json:"head"`
	Config  git.Config `json:"config"`
	Exclude text.Raw   `json:"exclude,omitempty"`
	// Refs are set each time.
	Refs []git.Tip `json:"refs,omitempty"`
}

// Store numbers the directories of Inbound, one for each repository.
type Store int

// In is the path of something in the store, where Inbound is at root.
func (s Store) In(root string, names ...string) string {
	return path.Join(append([]string{root, strconv.Itoa(int(s))}, names...)...)
}

// LFS returns the store's LFS directory, which is where Git LFS looks when objects are borrowed.
func (s Store) LFS(root string) git.LFSStore { return git.LFSStore(s.In(root, "lfs", "objects")) }

// Message is one thing that the guest says. One field is set.
type Message struct {
	// Loaded says that the clone is ready. Nothing more happens until a second, empty Request.
	Loaded      bool         `json:"loaded,omitempty"`
	Activity    string       `json:"activity,omitempty"`
	Prompting   *Prompt      `json:"prompting,omitempty"`
	Began       string       `json:"began,omitempty"`
	TurnEnded   *agent.Reply `json:"turn_ended,omitempty"`
	HandingBack *HandBack    `json:"handing_back,omitempty"`
	// Bundle and LFS are followed by their data, and then by the Output that needs them.
	Bundle bool     `json:"bundle,omitempty"`
	LFS    *LFSFile `json:"lfs,omitempty"`
	Output *Output  `json:"shipment,omitempty"`
	Done   *Done    `json:"done,omitempty"`
}

// Prompt is what a turn is told.
type Prompt struct {
	Turn int    `json:"turn"`
	Text string `json:"text"`
}

// HandBack announces a turn that is handed back.
type HandBack struct {
	Reason task.Reason `json:"reason"`
	Why    string      `json:"why"`
	SoFar  work.Result `json:"so_far"`
}

// LFSFile is a new LFS object of the repository with that store.
type LFSFile struct {
	Store Store     `json:"store"`
	ID    git.LFSID `json:"id"`
}

// Output is the state of the clone at one moment, as the sandbox sends it out.
type Output struct {
	Snapshot git.OID `json:"snapshot"`
	Detached bool    `json:"detached,omitempty"`
	// Pushes are all the held pushes.
	Pushes   []Push    `json:"pushes,omitempty"`
	GitState *GitState `json:"sides,omitempty"`
}

// Commits returns the commits that the output names besides its snapshot. Some may not have been sent.
func (o Output) Commits() (commits []git.OID) {
	for _, push := range o.Pushes {
		commits = append(commits, push.OID)
	}
	if o.GitState != nil {
		for _, branch := range o.GitState.Branches {
			commits = append(commits, branch.OID)
		}
	}
	return slices.DeleteFunc(commits, func(oid git.OID) bool { return oid == "" || !oid.Sound() })
}

// Push is a held push. It names no URL: only the coordinator knows where a remote is.
type Push struct {
	// Repo leads from the top of the clone to the repository.
	Repo   text.Raw `json:"repo,omitempty"`
	Remote string   `json:"remote"`
	git.Update
	// OfHead says that it follows the branch that is checked out.
	OfHead bool   `json:"of_head,omitempty"`
	Batch  string `json:"batch"`
	Atomic bool   `json:"atomic,omitempty"`
}

// Done is the last message.
type Done struct {
	Error string `json:"error,omitempty"`
	// Lacking is the program of Probe that does not run, which Error explains.
	Lacking      string        `json:"lacking,omitempty"`
	AgentVersion string        `json:"agent_version,omitempty"`
	Work         work.Result   `json:"work,omitzero"`
	Exit         executor.Exit `json:"exit,omitzero"`
	// OutputSent is true if the last output is the tree as it is now.
	OutputSent bool `json:"shipped,omitempty"`
	// IgnoredPaths are the ignored paths that are neither caches nor made by the set-up.
	IgnoredPaths []text.Raw `json:"keepsakes,omitempty"`
}

// Reserved reports whether a mount at target would hide something of belay's or the system's.
func Reserved(target string) bool {
	return target == "/" || target == "/tmp" || policy.Within(target, "/proc") || policy.Within(target, "/dev") ||
		policy.Within(target, Root) && (!policy.Within(target, Home) || target == Home)
}
