package task

// HookSkipped is a push for which belay did not run the user's pre-push hook.
const HookSkipped EventType = "hook_skipped"
