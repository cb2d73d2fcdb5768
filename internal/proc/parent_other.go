//go:build !linux

package proc

import "syscall"

// EndsWithUs returns no attributes: only Linux can tie a child's life to ours.
func EndsWithUs() *syscall.SysProcAttr { return nil }
