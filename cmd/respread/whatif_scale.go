package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/render"
)

func newScaleCommand(a *app) *cobra.Command {
	in := &inspection{app: a}
	var replicas int
	cmd := &cobra.Command{
		Use:   "scale KIND/NAME --replicas N",
		Short: "Forecast a scale-down: which pods are left, and how well they are spread",
		Long: `Show the layout that a scale-down would leave, with the deletion costs that the
pods have now. Where the controller's order is not fixed, show the worst one.

It only reads. It exits 0 if the pods that are left are as well spread as they
can be, 1 if they may not be, and 2 on an error.`,
		Example:           `  respread what-if scale deploy/coredns -n kube-system --replicas 2`,
		Args:              noStrayFiles,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return in.forecastScale(cmd, args, replicas) },
	}
	in.addFlags(cmd)
	cmd.Flags().IntVar(&replicas, "replicas", 0, "The `number` of replicas to scale down to")
	exitTwoOnError(cmd)
	return cmd
}

func (in *inspection) forecastScale(cmd *cobra.Command, args []string, replicas int) error {
	if len(args) == 0 || !cmd.Flags().Changed("replicas") {
		return usageError(cmd, errors.New("name a workload and a size, such as deploy/coredns --replicas 2"))
	}
	workload, err := parseWorkload(strings.Join(args, "/"), *in.kube.Namespace)
	if err != nil {
		return usageError(cmd, err)
	}
	if workload.Kind == "" {
		return usageError(cmd, errors.New("name the workload's kind too, such as deploy/"+workload.Name))
	}
	if err := in.defaultNamespace(&workload); err != nil {
		return err
	}
	if err := in.read(cmd); err != nil {
		return err
	}
	forecast, err := in.snapshot.WhatIfScaled(in.settings.Policy, workload, replicas)
	if err != nil {
		return err
	}
	if err := showResult(cmd, in, "ScaleForecast", forecast, (*render.Printer).ScaleForecast); err != nil {
		return err
	}
	if !forecast.Safe {
		return errBadVerdict
	}
	return nil
}
