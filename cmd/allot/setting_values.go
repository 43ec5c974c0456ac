package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

// A setting is one value of [allocator.Configure], as text. Whatever get returns, set reads.
type setting struct {
	name string
	get  func(*allocator.Configure) string
	set  func(c *allocator.Configure, text string) error
}

func (s setting) is(other setting) bool { return s.name == other.name }

const estimatorSetting = "oversubscription.estimator"

type configuration = allocator.Configure

// settings are in the order of their names. A test checks that every field has a row.
var settings = []setting{
	secondsText.of("agent_reregister_timeout_seconds", func(c *configuration) **float64 { return &c.AgentReregisterTimeoutSeconds }),
	secondsText.of("allocation_interval_seconds", func(c *configuration) **float64 { return &c.AllocationIntervalSeconds }),
	namesText.of("device_resources", func(c *configuration) *[]string { return &c.DeviceResources }),
	secondsText.of("eviction_alarm_seconds", func(c *configuration) **float64 { return &c.EvictionAlarmSeconds }),
	namesText.of("fairness_excludes", func(c *configuration) *[]string { return &c.FairnessExcludes }),
	optional(switchText).of("filter_gpu_resources", func(c *configuration) **bool { return &c.FilterGPUResources }),
	minimumText.of("min_allocatable", func(c *configuration) *[]map[string]float64 { return &c.MinAllocatable }),
	secondsText.of("min_run_seconds", func(c *configuration) **float64 { return &c.MinRunSeconds }),
	optional(switchText).of("nested_quota", func(c *configuration) **bool { return &c.NestedQuota }),
	secondsText.of("offer_timeout_seconds", func(c *configuration) **float64 { return &c.OfferTimeoutSeconds }),
	nameText.of(estimatorSetting, func(c *configuration) *string { return &c.Oversubscription.Estimator }),
	switchText.of("oversubscription.lend_reservations", func(c *configuration) *bool { return &c.Oversubscription.LendReservations }),
	numberText.of("oversubscription.margin", func(c *configuration) **float64 { return &c.Oversubscription.Margin }),
	bagText.of("oversubscription.resources", func(c *configuration) *resources.Bag { return &c.Oversubscription.Resources }),
	secondsText.of("oversubscription.window_seconds", func(c *configuration) **float64 { return &c.Oversubscription.WindowSeconds }),
	optional(switchText).of("preempt_for_fair_share", func(c *configuration) **bool { return &c.PreemptForFairShare }),
	numberText.of("recovery_removal_limit", func(c *configuration) **float64 { return &c.RecoveryRemovalLimit }),
	optional(nameText).of("region", func(c *configuration) **string { return &c.Region }),
	numberText.of("removals_per_second", func(c *configuration) **float64 { return &c.RemovalsPerSecond }),
	secondsText.of("share_half_life_seconds", func(c *configuration) **float64 { return &c.ShareHalfLifeSeconds }),
}

// A valueText is how one kind of value is written.
type valueText[T any] struct {
	format func(T) string
	parse  func(string) (T, error)
}

func (v valueText[T]) of(name string, field func(*configuration) *T) setting {
	return setting{
		name: name,
		get:  func(c *configuration) string { return cmp.Or(v.format(*field(c)), "none") },
		set: func(c *configuration, text string) (err error) {
			*field(c), err = v.parse(text)
			return err
		},
	}
}

func optional[T any](v valueText[T]) valueText[*T] {
	return valueText[*T]{
		format: func(value *T) string {
			if value == nil {
				return ""
			}
			return v.format(*value)
		},
		parse: func(text string) (*T, error) {
			value, err := v.parse(text)
			return &value, err
		},
	}
}

var (
	numberText  = optional(valueText[float64]{formatNumber, parseFinite})
	secondsText = optional(valueText[float64]{formatNumber, parseSecondsSetting})
	switchText  = valueText[bool]{strconv.FormatBool, parseSwitch}
	nameText    = valueText[string]{func(name string) string { return name }, func(text string) (string, error) { return withoutNone(text), nil }}
	namesText   = valueText[[]string]{func(names []string) string { return strings.Join(names, ",") }, parseNames}
	minimumText = valueText[[]map[string]float64]{formatMinimum, parseMinimum}
	bagText     = valueText[resources.Bag]{resources.Bag.String, parseScalars}
)

func withoutNone(text string) string {
	if text == "none" {
		return ""
	}
	return text
}

func parseFinite(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return number, nil
}

func parseSecondsSetting(text string) (float64, error) {
	if duration, err := time.ParseDuration(text); err == nil {
		return duration.Seconds(), nil
	}
	seconds, err := parseFinite(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of seconds, or a time such as 500ms, 5m or 48h", text)
	}
	return seconds, nil
}

func parseSwitch(text string) (bool, error) {
	i := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "0", "1"}, strings.ToLower(text))
	if i < 0 {
		return false, fmt.Errorf("%q is not true or false", text)
	}
	return i%2 == 1, nil
}

// parseNames never returns nil, which would leave the setting as it is. Nor does parseMinimum.
func parseNames(text string) ([]string, error) {
	if strings.ContainsAny(text, `[]"`) {
		return nil, fmt.Errorf(`%q is not names with commas between, such as gpus,disk, or "none"`, text)
	}
	return append([]string{}, strings.FieldsFunc(withoutNone(text), func(r rune) bool { return r == ',' || r == ';' || r == ' ' })...), nil
}

func formatMinimum(alternatives []map[string]float64) string {
	pieces := make([]string, len(alternatives))
	for i, amounts := range alternatives {
		pieces[i] = formatQuantities(amounts)
	}
	return strings.Join(pieces, "|")
}

func parseMinimum(text string) ([]map[string]float64, error) {
	alternatives := []map[string]float64{}
	for piece := range strings.FieldsFuncSeq(withoutNone(text), func(r rune) bool { return r == '|' }) {
		amounts := quantitiesFlag{}
		if err := amounts.Set(piece); err != nil {
			return nil, err
		}
		alternatives = append(alternatives, amounts.over(nil))
	}
	return alternatives, nil
}

func parseScalars(text string) (resources.Bag, error) {
	return resources.Parse(resources.ExpandUnits(strings.ReplaceAll(withoutNone(text), ",", ";")))
}
