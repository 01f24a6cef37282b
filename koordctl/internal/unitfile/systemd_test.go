//go:build vm

package unitfile

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/koordctl/internal/host"
)

func TestVMAgreesWithSystemd(t *testing.T) {
	if machine, _ := os.Hostname(); machine != "headroom-vm" {
		t.Skip("this changes systemd's units: run it through make test-vm")
	}
	const name, dir = "unitfile-test.service", "/run/unitfile-test"
	machine := host.Machine{}
	dropIn := "/run/systemd/system/" + name + ".d/with space.conf"
	err := errors.Join(
		machine.WriteFile("/run/systemd/system/"+name, []byte("[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=oneshot\n")),
		os.WriteFile("/p", []byte("#!/bin/sh\nfor a; do printf '%s\\0' \"$a\"; done >"+dir+"/args\n"), 0o755))
	if err != nil {
		t.Fatal(err)
	}
	for about, c := range commands() {
		t.Run(about, func(t *testing.T) {
			err := errors.Join(
				machine.WriteFile(dropIn, []byte("[Service]\n"+strings.ReplaceAll(c.service, "ENV", dir+"/env"))),
				machine.WriteFile(dir+"/env", []byte(c.environment+"\n")), machine.Remove(dir+"/args"),
				machine.Systemctl(t.Context(), "daemon-reload"), machine.Systemctl(t.Context(), "start", name))
			unit, showErr := machine.Unit(t.Context(), name)
			command, resolveErr := Resolve(machine.Files(), unit.Files)
			ran, readErr := os.ReadFile(dir + "/args")
			if err := errors.Join(err, showErr, resolveErr, readErr); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(strings.Split(strings.TrimSuffix(string(ran), "\x00"), "\x00"), command.Args[1:]); diff != "" {
				t.Errorf("(-systemd +ours):\n%s", diff)
			}
		})
	}
}
