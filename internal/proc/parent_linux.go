package proc

import "syscall"

// EndsWithUs returns the attributes of a child that has nothing to finish if we die.
func EndsWithUs() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
