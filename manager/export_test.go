package manager

// The tests run several managers in one process, each with its own logger and credentials.

type Options = options

var Run = run
