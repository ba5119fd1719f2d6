//go:build !unix

package mcp

import (
	"errors"
	"os/exec"
)

const hasGroups = false

type group struct{}

func startInGroup(*exec.Cmd) (*group, error) { return nil, errors.ErrUnsupported }

func (*group) terminate() {}

func (*group) kill() {}
