package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Bands shows how much of what a node's prod pods requested can be lent.
// It covers neither the system nor pods of other priorities.
type Bands struct {
	// Limit is the sum of the prod pods' requests.
	Limit corev1.ResourceList `json:"limit,omitempty"`
	// Usage is what they use now.
	Usage corev1.ResourceList `json:"usage,omitempty"`
	// ShortTerm looks minutes ahead and feeds the batch resources.
	ShortTerm Reservation `json:"shortTerm"`
	// LongTerm looks hours ahead and feeds the mid resources.
	LongTerm Reservation `json:"longTerm"`
	// RiskPercent is the accepted risk that the real peak exceeds a forecast one.
	RiskPercent float64 `json:"riskPercent,omitempty"`
	// HistorySeconds is how much history the forecasts rest on.
	HistorySeconds int64 `json:"historySeconds,omitempty"`
}

// Reservation is the part of the limit band that is forecast to stay unused.
type Reservation struct {
	// HorizonSeconds is how far ahead the forecast looks.
	HorizonSeconds int64 `json:"horizonSeconds,omitempty"`
	// Peak is the highest usage expected within the horizon.
	Peak corev1.ResourceList `json:"peak,omitempty"`
	// Reservation is the limit less the peak, or zero.
	Reservation corev1.ResourceList `json:"reservation,omitempty"`
}
