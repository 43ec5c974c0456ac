package allocator

import (
	"flag"
	"log"
	"os"
	"strings"
	"testing"
)

// TestMain makes the property tests repeatable. A flag on the command line, or
// a variable such as RAPID_SEED, wins: -rapid.seed=0 draws a new seed.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"seed": "20240801", "steps": "50", "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) != "" {
			continue
		}
		if err := flag.Set("rapid."+name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}
