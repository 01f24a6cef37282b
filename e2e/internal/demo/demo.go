// Package demo walks through Headroom's main job in a lab, and checks each thing that it shows.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/tenancy"
)

// Run brings up a lab, tells the story and takes the lab down again.
func Run(ctx context.Context, out io.Writer, name string) (err error) {
	l, err := lab.Up(ctx, lab.Options{
		Name: name, Prebuilt: true, Without: []lab.Component{lab.KoordScheduler}, Colocation: lab.NoColocation,
		Progress: func(step string) { fmt.Fprintf(out, "... %s\n", step) },
	})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, l.Logs(8))
		}
		fmt.Fprintln(out, "\n... Taking the cluster down")
		if err = errors.Join(err, l.Down()); err == nil {
			fmt.Fprintln(out, "Done, and nothing is left behind. To look around yourself: bin/lab up")
		}
	}()
	return Show(ctx, out, l, corev1.NamespaceDefault)
}

// Show runs a service, and a job beside it, in a lab that is up. It leaves the lab's configuration as it was.
func Show(ctx context.Context, out io.Writer, l *lab.Lab, namespace string) (err error) {
	d := &demo{Lab: l, out: out, namespace: namespace}
	if d.tenants, err = tenancy.New(ctx, l, namespace); err != nil {
		return err
	}
	defer func() {
		for _, undo := range slices.Backward(d.undo) {
			if ctx.Err() == nil {
				err = errors.Join(err, undo())
			}
		}
	}()
	for _, step := range []func(context.Context) error{d.measure, d.lend, d.convert, d.confine, d.before, d.fill, d.after} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

type demo struct {
	*lab.Lab
	out       io.Writer
	namespace string
	tenants   *tenancy.Tenants
	undo      []func() error

	service tenancy.Service
	// job is batch, and watched is the pod whose CPU use is shown.
	job, watched *corev1.Pod
	// alone and unprotected are what the protected service is compared with.
	alone, unprotected []period
}

func (d *demo) configure(ctx context.Context, key, value string) error {
	previous, err := d.SetConfig(ctx, key, value)
	if err == nil {
		d.undo = append(d.undo, func() error {
			_, err := d.SetConfig(ctx, key, previous)
			return err
		})
	}
	return err
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) kubectl(ctx context.Context, args ...string) error {
	output, err := d.Exec(ctx, "kubectl", append(args, "--namespace", d.namespace)...)
	d.say("$ kubectl %s\n%s", strings.Join(args, " "), output)
	return err
}
