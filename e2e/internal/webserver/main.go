// Webserver answers on port 80, for tests that need a pod to talk to.
package main

import (
	"fmt"
	"log"
	"net/http"
)

func main() {
	fmt.Println("listening")
	log.Fatal(http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "you asked for", r.URL.Path)
	})))
}
