// Package kernelfile writes the control files of cgroupfs and sysfs.
package kernelfile

import (
	"errors"
	"fmt"
	"os"
)

// Write writes one line in one call. It never makes the file, so that what has gone gives an error that says so.
func Write(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	// Without the newline, an empty value would not reach the kernel.
	if _, err = file.WriteString(line + "\n"); err != nil {
		err = fmt.Errorf("the kernel refused %q: %w", line, err)
	}
	return errors.Join(err, file.Close())
}
