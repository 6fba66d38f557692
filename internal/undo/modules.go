package undo

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// A submodule's files and HEAD are a path of its working tree. Of its refs, only a branch or a tag that was deleted comes back.

func (p *planner) takeBackModules(context.Context) error {
	for _, dir := range slices.Sorted(maps.Keys(p.before.Modules)) {
		before, after, now := p.before.Modules[dir], p.after.Modules[dir], p.now.Modules[dir]
		for _, ref := range differing(before, after) {
			if after == nil || now == nil || after[ref] != "" || now[ref] != "" {
				continue
			}
			p.moduleRefs[dir] = append(slices.DeleteFunc(p.moduleRefs[dir], func(tip git.Tip) bool { return tip.Ref == ref }), git.Tip{Ref: ref, OID: before[ref]})
			p.lost("the "+string(thingOf(ref))+" %s was deleted", moduleRefName(dir, ref))
		}
	}
	return nil
}

func moduleRefName(dir text.Raw, ref git.Ref) text.Raw {
	return text.Raw(strings.TrimPrefix(string(dir), "modules/") + ":" + ref.Short())
}

func (p *planner) planModules(plan *Plan) {
	plan.ModuleRefs = p.moduleRefs
	for _, dir := range slices.Sorted(maps.Keys(p.moduleRefs)) {
		for _, tip := range p.moduleRefs[dir] {
			p.change(Restore, thingOf(tip.Ref), moduleRefName(dir, tip.Ref))
		}
	}
}

func (plan *Plan) writeModuleRefs(ctx context.Context, v *vault.Vault) (err error) {
	for dir, tips := range plan.ModuleRefs {
		err = errors.Join(err, v.GiveModuleObjects(dir), v.Source.Module(dir).SetRefs(ctx, tips))
	}
	return err
}
