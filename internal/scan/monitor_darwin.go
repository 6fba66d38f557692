package scan

// macOS tells of a change only after a delay, so there is no monitor, and every scan asks git.
type monitor struct{}

func (*monitor) start(string) {}
func (*monitor) watch(string) {}
func (*monitor) quiet() bool  { return false }
func (*monitor) stop()        {}
