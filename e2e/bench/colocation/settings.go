package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

type settings struct {
	stages, services, antagonists, arms []string

	rounds, seconds, ramp, warmup int
	settle                        time.Duration
	trials, linkMegabits          int

	// overlay has keys of slo-controller-config.
	overlay      map[string]string
	koordletArgs []string
	coverSISUtil bool
	pauseKubelet bool

	out, chart, keep string
	from             []string
}

func (s *settings) addFlags(flags *flag.FlagSet) {
	choose := func(chosen *[]string, name string, defaults []string, others ...string) {
		*chosen = defaults
		all := slices.Concat(defaults, others)
		flags.Func(name, fmt.Sprintf("any of %s (default: the first %d)", strings.Join(all, ","), len(defaults)), func(list string) error {
			*chosen = strings.Split(list, ",")
			for _, one := range *chosen {
				if !slices.Contains(all, one) {
					return fmt.Errorf("%q is none of %s", one, strings.Join(all, ","))
				}
			}
			return nil
		})
	}
	choose(&s.stages, "stages", []string{"latency", "receipt", "memory", "antagonist"}, "rank", "burst", "disk", "network")
	choose(&s.services, "services", serviceNames())
	choose(&s.antagonists, "antagonists", antagonistNames())
	choose(&s.arms, "arms", []string{alone, bestEffort, headroom})

	flags.IntVar(&s.rounds, "rounds", 8, "times that each cell is measured in each arm")
	flags.IntVar(&s.seconds, "seconds", 5, "how long a service is loaded for one measurement, -settle included")
	flags.DurationVar(&s.settle, "settle", time.Second, "the start of each load that is not counted")
	flags.IntVar(&s.ramp, "ramp", 2, "further seconds of load that are not counted, after an antagonist starts")
	flags.IntVar(&s.warmup, "warmup", 2, "seconds of load without batch, after the koordlet starts")
	flags.IntVar(&s.trials, "trials", 100, "trials of the memory stage; the receipt and antagonist stages have 1 for every 10")
	flags.IntVar(&s.linkMegabits, "link", 1000, "the speed of the node's link, in Mbit/s")

	s.overlay = map[string]string{}
	flags.Func("config", "KEY=JSON of slo-controller-config for Headroom's arm, in place of the shipped defaults; may be repeated", func(pair string) error {
		key, value, _ := strings.Cut(pair, "=")
		if !slices.Contains(append(strategyKeys(), colocationKey), key) || !json.Valid([]byte(value)) {
			return fmt.Errorf("give KEY=JSON, where KEY is %s or one of %v", colocationKey, strategyKeys())
		}
		s.overlay[key] = value
		return nil
	})
	flags.Func("koordlet-arg", "a flag for the koordlet; may be repeated", func(arg string) error {
		s.koordletArgs = append(s.koordletArgs, arg)
		return nil
	})
	flags.BoolVar(&s.coverSISUtil, "cover-sis-util", false, "keep the koordlet from the machine's SIS_UTIL, as on a node that forbids switching it")
	flags.BoolVar(&s.pauseKubelet, "pause-kubelet", false, "pause the kubelet and containerd with the control plane, to find their part in a latency; no real node is so quiet")

	flags.StringVar(&s.out, "out", "", "a file for the latency stage's measurements, written as they complete")
	flags.StringVar(&s.chart, "svg", "", "a file for the chart")
	flags.StringVar(&s.keep, "keep", "", "a directory for the koordlet's log, and for its metrics and NodeMetric beside each antagonist")
	flags.Func("from", "files from -out, with commas between: report on them together, and run nothing", func(list string) error {
		s.from = strings.Split(list, ",")
		return nil
	})
}

func (s *settings) validate() error {
	switch {
	case min(s.rounds, s.trials, s.linkMegabits) < 1:
		return errors.New("-rounds, -trials and -link must be 1 or more")
	case min(s.ramp, s.warmup) < 0 || s.settle < 0:
		return errors.New("-ramp, -warmup and -settle must not be negative")
	case time.Duration(s.seconds)*time.Second-s.settle < time.Second/2:
		return errors.New("-seconds must be half a second or more above -settle")
	}
	return nil
}
