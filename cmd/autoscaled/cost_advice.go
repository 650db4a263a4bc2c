package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"autoscaled/internal/config"
	"autoscaled/internal/connect"
	"autoscaled/internal/plan"
	"autoscaled/internal/prometheus"
	"autoscaled/internal/rightsize"
	"autoscaled/internal/scaler"
	"autoscaled/internal/status"
	"autoscaled/internal/ui/describe"
	"autoscaled/internal/ui/plain"
)

// adviceTimeout bounds all that is read for right-sizing advice.
const adviceTimeout = 3 * time.Minute

// printWithAdvice prints a bill by job, and right-sizing advice. As text, the bill does not wait for the advice.
func printWithAdvice(cmd *cobra.Command, bill *status.Bill, group string, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, struct {
			*status.Bill
			Advice *status.Advice `json:"advice"`
		}{bill, readAdvice(cmd, group)})
	}
	out := cmd.OutOrStdout()
	if err := plain.Bill(out, bill, describe.ByJob); err != nil {
		return err
	}
	fmt.Fprintln(out)
	return plain.Advice(out, readAdvice(cmd, group))
}

// adviceNotInCSV returns a note for a bill by job. A CSV file is one table, and advice is about tasks.
func adviceNotInCSV(by describe.Breakdown) []string {
	if by != describe.ByJob {
		return nil
	}
	return []string{"CSV has no right-sizing advice; leave out --csv, or use --json."}
}

// readAdvice never fails: the bill is worth showing without advice. An empty group means all.
func readAdvice(cmd *cobra.Command, group string) *status.Advice {
	ctx, cancel := context.WithTimeout(cmd.Context(), adviceTimeout)
	defer cancel()
	if cmd.Flags().Changed("socket") && !cmd.Flags().Changed("config") {
		return rightsize.None("with --socket, name that daemon's configuration with --config")
	}
	cfg, err := loadConfig(cmd)
	if err != nil {
		return rightsize.None("it needs a configuration that can be read; see `autoscaled check`")
	}
	in := rightsize.Input{Config: cfg, Group: group}
	if err = readUsage(ctx, &in); err == nil {
		err = readTasks(ctx, &in)
	}
	if err != nil {
		return rightsize.None(err.Error())
	}
	return rightsize.Advise(in)
}

func readUsage(ctx context.Context, in *rightsize.Input) error {
	const publish = "publish_allocation_metrics and prometheus_metrics in their telemetry block"
	settings := in.Config.Prometheus
	settings.Address = cmp.Or(settings.Address, settings.UnusedAddress)
	switch {
	case !in.Config.ReadsNomad():
		return errors.New("it is about Nomad's tasks, and no group or job of the configuration uses Nomad")
	case settings.Address == "":
		return errors.New("add a [prometheus] table, for a Prometheus that scrapes Nomad's clients with " + publish)
	}
	client, err := prometheus.New(settings, nil)
	if err != nil {
		return err
	}
	if in.Usage, err = client.TaskUsage(ctx, rightsize.Window); err != nil {
		return fmt.Errorf("reading Nomad's allocation metrics: %w", err)
	}
	if len(in.Usage) == 0 {
		return errors.New("there are no allocation metrics in Prometheus; have it scrape Nomad's clients, with " + publish)
	}
	return nil
}

// readTasks needs Nomad. Without the clouds, all that is missing is the servers that would be freed.
func readTasks(ctx context.Context, in *rightsize.Input) error {
	connections, err := connect.Open(in.Config, nil)
	if connections.Nomad == nil {
		return err
	}
	var evaluation *plan.Plan
	if err == nil {
		evaluation, err = evaluateOnce(ctx, in.Config, connections)
	}
	if err == nil {
		err = evaluation.State.Nomad.Err
	}
	if err == nil {
		in.State, in.Cluster = evaluation.State, evaluation.State.Nomad.Cluster
	} else {
		in.NoState = err.Error()
		if in.Cluster, err = connections.Nomad.Read(ctx); err != nil {
			return err
		}
	}
	in.Specs, err = connections.Nomad.Specs(ctx, rightsize.Placed(in.Cluster))
	return err
}

// evaluateOnce goes without the daemon's memory, whose pins and waits will pass.
func evaluateOnce(ctx context.Context, cfg *config.Config, connections connect.Connections) (last *plan.Plan, err error) {
	_, err = scaler.Plan(ctx, scaler.Options{Config: cfg, Systems: connect.ReadOnly(connections.Systems), Evaluated: func(p *plan.Plan) { last = p }})
	return last, err
}
