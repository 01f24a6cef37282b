// Command bench backtests every trace in a directory and checks the forecaster against its target.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"headroom.dev/headroom/internal/testenv/verdict"
	"headroom.dev/headroom/koordctl/internal/backtest"
)

// targetSaving is how much less excess than Koordinator's model ours should have, in percent.
const targetSaving = 25

func main() {
	var line verdict.Line
	line.Exit("bench-forecast", run(os.Args[1:], &line))
}

func run(args []string, line *verdict.Line) error {
	if len(args) != 1 {
		return errors.New("give one directory of traces")
	}
	files, err := traceFiles(args[0])
	if err != nil {
		return fmt.Errorf("%w; set TRACES to a directory of traces, see docs/forecast.md", err)
	}
	var figures []string
	var results, marginMatched, riskMatched, asShipped int
	for _, file := range files {
		report, err := backtest.RunFile(context.Background(), file, nil, "", backtest.DefaultOptions())
		if err != nil {
			return err
		}
		if err := report.WriteText(os.Stdout); err != nil {
			return err
		}
		fmt.Println()
		var savings []string
		for _, r := range report.Results {
			baseline := r.Koordinator
			savings = append(savings, fmt.Sprintf("%s/%s %.0f%%", r.Resource, r.Horizon, baseline.MarginMatched.SavingPercent))
			results++
			if baseline.MarginMatched.SavingPercent >= targetSaving {
				marginMatched++
			}
			if baseline.RiskMatched != nil && baseline.RiskMatched.SavingPercent >= targetSaving {
				riskMatched++
			}
			if r.Headroom.ViolationsPercent <= baseline.ViolationsPercent && r.Headroom.Saving(baseline.Score) >= targetSaving {
				asShipped++
			}
		}
		figures = append(figures, filepath.Base(file)+" "+strings.Join(savings, ", "))
	}
	line.Add(marginMatched == results, "less excess than Koordinator at equal violations (at least %d%% each): %s: met in %d of %d "+
		"(%d with our risk matched instead of its margin, %d with both as shipped)",
		targetSaving, strings.Join(figures, "; "), marginMatched, results, riskMatched, asShipped)
	return nil
}

func traceFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz"))
		if slices.Contains([]string{".csv", ".json"}, extension) {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no .csv or .json file, plain or .gz", dir)
	}
	return files, nil
}
