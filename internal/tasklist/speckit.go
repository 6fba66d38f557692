package tasklist

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// taskID matches Spec Kit's name for a task.
const taskID = `T\d{3,4}(?:[a-z]\b|\.\d+)?`

var (
	// stepTitle captures the id that starts a title, and the rest.
	stepTitle    = text.Pattern(`(?i)^[*\[]*(` + taskID + `)[*\]]*[:.]?\**` + space + `+(.+)`)
	parallelMark = text.Pattern(`(?i)^((?:\[[^\]]*\]` + space + `*)*?)\[P\]:?` + space + `*`)
	doneMark     = text.Pattern(`\s*✅.*`)
)

// step is a task of Spec Kit.
type step struct {
	entry
	// stage counts the headings above it, other than those of tasks.
	stage     int
	parallel  bool
	isHeading bool
}

func startsStep(l line) bool {
	return (isBox(l) || l.role == heading) && stepTitle().MatchString(l.title)
}

// isSpecKit reports whether several tasks have an id such as T001, or the only one has.
func isSpecKit(lines []line) bool {
	steps, others := 0, 0
	for _, l := range lines {
		if startsStep(l) {
			steps++
		} else if isBox(l) || l.role == heading && l.level > 1 && !groupTitle().MatchString(l.title) {
			others++
		}
	}
	return steps > 1 || steps == 1 && others == 0
}

// fromSpecKit makes a task of each box or heading that has an id. It also returns the lines of the empty boxes that have none.
func fromSpecKit(lines []line) (entries []entry, passed []int) {
	var steps []step
	indexOf := map[string]int{}
	stage := 0
	for i := 0; i < len(lines); i++ {
		if !startsStep(lines[i]) {
			if lines[i].role == heading {
				stage++
			}
			passed = append(passed, untickedBoxes(lines[i:i+1])...)
			continue
		}
		own := lines[i : i+stepLength(lines[i:])]
		i += len(own) - 1
		s := newStep(own, stage)
		if s.finished && !s.isHeading {
			passed = append(passed, untickedBoxes(own)...)
		}
		first, seen := indexOf[s.id]
		switch {
		case seen && steps[first].isHeading != s.isHeading:
			// Some files have each task twice: as a box, and as a heading with the details.
			steps[first].addParagraph(s.Description)
			steps[first].finished = steps[first].finished || s.finished
		case seen && s.finished:
			// A progress report repeats the task.
		default:
			indexOf[s.id] = len(steps)
			steps = append(steps, s)
		}
	}
	followOrder(steps)
	for _, s := range steps {
		entries = append(entries, s.entry)
	}
	followStated(entries, statedTaskIDs)
	groups := groupNotes(lines)
	for i := range entries {
		entries[i].addParagraph(groups[entries[i].line])
	}
	return entries, passed
}

// stepLength counts the lines of the task that lines start with.
func stepLength(lines []line) int {
	first := lines[0]
	if first.role == item {
		return itemLength(lines)
	}
	for n := 1; n < len(lines); n++ {
		if startsStep(lines[n]) || lines[n].role == heading && lines[n].level <= first.level {
			return n
		}
	}
	return len(lines)
}

func newStep(lines []line, stage int) step {
	s := step{entry: newEntry(lines), stage: stage, isHeading: lines[0].role == heading}
	parts := stepTitle().FindStringSubmatch(lines[0].title)
	words := parts[2]
	s.author = tool
	s.id = strings.ToUpper(parts[1][:1]) + parts[1][1:]
	s.parallel = parallelMark().MatchString(words)
	words = parallelMark().ReplaceAllString(words, "$1")
	if s.isHeading && doneMark().MatchString(words) {
		s.finished = true
	}
	s.bareTitle = doneMark().ReplaceAllString(words, "")
	s.Title = s.id + " " + words
	s.shortenTitle()
	return s
}

// followOrder makes each unfinished step wait for the stage before its own. Within
// a stage, a parallel step waits for the last one that is not, and any other for all before it.
func followOrder(steps []step) {
	// latest has the steps of this stage from the last one that is not parallel, and serial has only that one.
	var stageBefore, latest, serial []int
	stage := 0
	for i := range steps {
		s := &steps[i]
		if s.finished {
			continue
		}
		if s.stage != stage {
			stage = s.stage
			stageBefore = latest
			latest, serial = nil, nil
		}
		if s.parallel {
			s.follows = slices.Concat(stageBefore, serial)
			latest = append(latest, i)
			continue
		}
		s.follows = slices.Concat(stageBefore, latest)
		latest, serial = []int{i}, []int{i}
	}
}
