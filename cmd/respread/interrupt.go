package main

import (
	"time"

	"github.com/spf13/cobra"
)

// interruptGrace lets a command that notices a signal clear its progress line.
const interruptGrace = 200 * time.Millisecond

// interruptible makes a command and its subcommands end at the first signal, even in the middle of
// planning or of a read that blocks. It suits only those that write nothing, and so have nothing to tidy up.
func interruptible(cmd *cobra.Command) *cobra.Command {
	for _, subcommand := range cmd.Commands() {
		interruptible(subcommand)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			return untilInterrupted(cmd, func() error { return run(cmd, args) })
		}
	}
	return cmd
}

// untilInterrupted waits for work, unless the command is told to stop. The work then ends with the process.
func untilInterrupted(cmd *cobra.Command, work func() error) error {
	ctx := cmd.Context()
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(interruptGrace):
		return ctx.Err()
	}
}
