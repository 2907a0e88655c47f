package main

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"

	"github.com/respread/respread/cmd/respread/internal/config"
)

// app is what the commands share. Its settings and log are ready when a command's RunE starts.
type app struct {
	settings config.Settings
	log      *slog.Logger
	kube     *genericclioptions.ConfigFlags
	// abort ends the command with an error.
	abort context.CancelCauseFunc
}

func newApp() *app {
	kube := genericclioptions.NewConfigFlags(false)
	// A nil field gets no flag. Nothing is cached, and the other two are settings.
	kube.CacheDir = nil
	kube.KubeConfig = nil
	kube.Context = nil
	return &app{kube: kube}
}

func (a *app) load(cmd *cobra.Command, _ []string) error {
	// These must work whatever is wrong with the settings.
	exempt := []string{"version", "help", "completion", cobra.ShellCompRequestCmd}
	if slices.Contains(exempt, cmd.Name()) || cmd.HasParent() && slices.Contains(exempt, cmd.Parent().Name()) {
		return nil
	}
	settings, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	a.settings = settings
	a.kube.KubeConfig, a.kube.Context = &settings.Kubeconfig, &settings.Context
	a.log = a.newLogger(cmd.ErrOrStderr(), slog.HandlerOptions{Level: settings.LogLevel})

	for _, fault := range settings.Ignored {
		a.log.Warn("ignoring a fault in the settings; run would refuse them", "error", fault)
	}

	// client-go logs as errors much that it goes on to fix. What lasts, respread reports itself.
	libraries := slog.New(slog.DiscardHandler)
	if settings.LogLevel <= slog.LevelDebug {
		libraries = a.newLogger(cmd.ErrOrStderr(), slog.HandlerOptions{ReplaceAttr: asDebug}).With("logger", "client-go")
	}
	klog.SetSlogLogger(libraries)
	return nil
}

func (a *app) newLogger(out io.Writer, options slog.HandlerOptions) *slog.Logger {
	if a.settings.LogFormat == config.LogJSON {
		return slog.New(slog.NewJSONHandler(out, &options))
	}
	return slog.New(slog.NewTextHandler(out, &options))
}

func asDebug(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.LevelKey {
		attr.Value = slog.AnyValue(slog.LevelDebug)
	}
	return attr
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
