package resemble

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLike(t *testing.T) {
	var names Names
	for _, name := range []string{"cpus", "mem", "disk", "fpga_cards", "gpu_a100", "license_a", "ssd", "slot", "slats"} {
		names.Add(name)
	}
	for given, want := range map[string]string{
		"cpu": "cpus", "CPUs": "cpus", "cpuss": "cpus", "cpsu": "cpus", "cups": "cpus", "cpus_": "cpus", "dsik": "disk", "disks": "disk", "mme": "mem", "men": "mem",
		"fpga-card": "fpga_cards", "fpgacards": "fpga_cards", "fgpa_cards": "fpga_cards", "gpus_a100": "gpu_a100", "licence_a": "license_a", "slat": "slats",
		"tpus": "", "hdd": "", "gpu_h100": "", "gpu_a10": "", "license_b": "", "disk_iops": "", "": "", "--": "", strings.Repeat("c", 100): "",
	} {
		assert.Equal(t, want, names.Like(given), given)
	}
}
