package main

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
)

// execute runs a command line, whose first word is the program's name, and returns the exit code.
func execute(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	a := newApp()
	root := newRootCommand(a)
	program := filepath.Base(args[0])
	args = args[1:]
	if strings.HasPrefix(program, "kubectl") {
		presentAsPlugin(root)
	}
	// kubectl asks a program of this name to complete its plugin's words.
	if strings.HasPrefix(program, "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)
	ctx, a.abort = context.WithCancelCause(ctx)
	defer a.abort(nil)
	cmd, err := root.ExecuteContextC(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, errPluginHangs) {
		err = cause
	}
	return a.exitCode(ctx, cmd, err)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "respread",
		Short: "Spread the replicas of critical workloads over nodes and zones",
		Long: `respread finds critical workloads whose replicas share a node or zone, and moves
them apart one at a time, within their PodDisruptionBudgets.

Each setting is a flag, a RESPREAD_* variable and a key in the --config file,
in that order of precedence.`,
		Example: `  # What would the loss of one node take out?
  respread audit

  # What would respread do about it?
  respread plan

  # Do it
  respread run --once`,
		Version:           currentBuild().Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.load,
	}
	root.SetFlagErrorFunc(usageError)
	config.AddFlags(root, config.Everywhere)
	addConnectionFlags(root, a)
	for _, cmd := range []*cobra.Command{
		interruptible(newAuditCommand(a)),
		interruptible(newPlanCommand(a)),
		interruptible(newWhatIfCommand(a)),
		interruptible(newHistoryCommand(a)),
		interruptible(newStatusCommand(a)),
		newRunCommand(a),
		newMoveCommand(a),
		newDrainCommand(a),
		newSuspendCommand(a),
		newResumeCommand(a),
		newCleanupCommand(a),
		newCheckSettingsCommand(a),
		newVersionCommand(),
	} {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
		root.AddCommand(cmd)
	}
	return root
}

// addConnectionFlags lists kubectl's many flags only in the root's help, where they bury no others.
func addConnectionFlags(root *cobra.Command, a *app) {
	flags := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	a.kube.AddFlags(flags)
	flags.Lookup("namespace").Usage = "The namespace of a named workload, or the only one to show"
	root.PersistentFlags().AddFlagSet(flags)

	// Not a usage template: text/template would make the linker keep every exported
	// method of Kubernetes' libraries, which costs resident memory.
	usage := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		if cmd == root {
			return usage(cmd)
		}
		flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "namespace" })
		defer cmd.Printf("\nkubectl's other connection flags work too; '%s --help' lists them.\n", root.CommandPath())
		return usage(cmd)
	})
}

func presentAsPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl respread"}
	prefixExamples(root)
}

func prefixExamples(cmd *cobra.Command) {
	cmd.Example = strings.ReplaceAll(cmd.Example, "  respread ", "  kubectl respread ")
	for _, subcommand := range cmd.Commands() {
		prefixExamples(subcommand)
	}
}

func addOutputFlag(cmd *cobra.Command, format *render.Format, more ...render.Format) {
	*format = render.Text
	addChoiceFlag(cmd, format, "output", "o", "Output `format`", append([]render.Format{render.Text, render.JSON, render.YAML}, more...))
}

// addChoiceFlag adds a flag that takes one of some words, in any case. The value is its default.
func addChoiceFlag[T ~string](cmd *cobra.Command, value *T, name, shorthand, help string, choices []T) {
	names := config.Words(choices)
	allowed := strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
	cmd.Flags().FuncP(name, shorthand, help+": "+allowed, func(text string) (err error) {
		*value, err = config.ParseChoice(text, choices)
		return err
	})
	cmd.Flag(name).DefValue = string(*value)
	completeFlag(cmd, name, names...)
}

// show writes a result as JSON or YAML, or else has text write it for people.
func show[T any](cmd *cobra.Command, format render.Format, kind string, result T, text func(*render.Printer)) error {
	if format != render.Text {
		return render.Encode(cmd.OutOrStdout(), format, kind, result)
	}
	p := render.NewPrinter(cmd.OutOrStdout())
	text(p)
	return p.Err()
}

// completeFlag offers a flag's values to the shell, in place of file names.
func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that is missing or was given its values twice.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
