package controlplane

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// AuditVariable names the environment variable that, set to an absolute directory, has every API server
// log there what service accounts and nodes ask of it. hack/rights reads those logs.
const AuditVariable = "HEADROOM_AUDIT_DIR"

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts", "system:nodes"]}]`

// auditArgs returns the API server's arguments for AuditVariable, if that is set.
func auditArgs(planeDir string) ([]string, error) {
	dir := os.Getenv(AuditVariable)
	if dir == "" {
		return nil, nil
	}
	policy := filepath.Join(planeDir, "audit-policy.yaml")
	return []string{"--audit-policy-file=" + policy, "--audit-log-path=" + filepath.Join(dir, rand.Text()+".log")},
		os.WriteFile(policy, []byte(auditPolicy), 0o600)
}
