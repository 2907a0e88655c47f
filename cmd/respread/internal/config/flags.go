package config

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// fileSetting names the file, and so cannot be a key in it.
const fileSetting = "config"

// settingMark is the annotation of a flag that stands for a setting.
const settingMark = "setting"

// AddFlags gives a command the flags of some scopes. Its subcommands inherit those of Everywhere.
func AddFlags(cmd *cobra.Command, scopes ...Scope) {
	for _, scope := range scopes {
		flags := cmd.Flags()
		if scope == Everywhere {
			flags = cmd.PersistentFlags()
			flags.String(fileSetting, "", "Read settings from this YAML, JSON or TOML `file`")
		}
		for _, s := range new(Settings).table() {
			if s.scope != scope {
				continue
			}
			switch s.value.kind {
			case boolKind:
				flags.Bool(s.name, s.preset == "true", s.help)
			case listKind:
				flags.StringArray(s.name, strings.Fields(s.preset), s.help+"; repeat it for a `list`")
			default:
				flags.Var(&textFlag{text: s.preset, kind: s.value.kind}, s.name, s.help)
			}
			flags.Lookup(s.name).Annotations = map[string][]string{settingMark: nil}
			if s.value.kind != "file" {
				// This fails only for a flag that is missing or was added twice.
				_ = cmd.RegisterFlagCompletionFunc(s.name, cobra.FixedCompletions(s.value.choices, cobra.ShellCompDirectiveNoFileComp))
			}
		}
	}
}

// settingFlags leaves out a command's own flags, which may share a name with a setting, as resume's --all does.
func settingFlags(all *pflag.FlagSet) *pflag.FlagSet {
	flags := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	all.VisitAll(func(flag *pflag.Flag) {
		if _, marked := flag.Annotations[settingMark]; marked || flag.Name == fileSetting {
			flags.AddFlag(flag)
		}
	})
	return flags
}

// textFlag keeps a flag's text for Load to check.
type textFlag struct{ text, kind string }

func (f *textFlag) String() string { return f.text }
func (f *textFlag) Type() string   { return f.kind }

func (f *textFlag) Set(text string) error {
	f.text = text
	return nil
}
