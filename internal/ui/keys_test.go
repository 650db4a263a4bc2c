package ui

import (
	"slices"
	"strings"
	"testing"
	"time"

	"autoscaled/internal/status"
	"autoscaled/internal/ui/uitest"
)

func TestEnterOpensAndEscapeReturnsToTheSameRow(t *testing.T) {
	start(t, uitest.Report()).
		press("j enter").shows("Groups › batch", "▸batch-r4j8s").
		press("enter").shows("batch › batch-r4j8s", "shop.web[3]", "Began to drain").lacks("Created web-h8t6w").
		press("esc esc").shows("[Groups]", "▸batch")
}

func TestTabsGoRound(t *testing.T) {
	s := start(t, uitest.Report())
	for _, tab := range []string{"[Actions]", "[History]", "[Balancers]", "[Cost]", "[Problems]", "[Groups]"} {
		s.press("tab").shows(tab)
	}
	s.press("shift+tab").shows("[Problems]").press("esc").shows("[Groups]")
}

func TestTheCursorReachesEveryOneOfAThousandServers(t *testing.T) {
	start(t, uitest.Large(1, 1000)).press("enter G").shows("▸pool000-00998", "1000 of 1000").
		press("j").shows("1000 of 1000").press("g k").shows("▸pool000-00009", " 1 of 1000")
}

func TestTheCursorStaysOnItsRowWhenRowsComeAndGo(t *testing.T) {
	s := start(t, uitest.Report()).press("j").shows("▸batch")
	r := uitest.Report()
	r.Groups = r.Groups[1:]
	s.publish(r).shows("▸batch")
}

func TestAPageWhoseSubjectIsGoneSaysSo(t *testing.T) {
	s := start(t, uitest.Report()).press("j enter enter")
	r := uitest.Report()
	r.Groups = r.Groups[:1]
	s.publish(r).shows("no server batch-r4j8s any more", "Began to drain").press("esc").shows("no group batch any more")
}

func TestAFilterTakesWordsInAnyCaseAndOrder(t *testing.T) {
	start(t, uitest.Report()).press("h / SOLD space web enter").
		shows("Could not create", "/SOLD web: 1 of 7 events").lacks("Began to drain").
		press("esc").shows("[History]", "Began to drain")
}

func TestWhileTypingKeysAreLetters(t *testing.T) {
	s := start(t, uitest.Report()).press("/ q P y 日 backspace").shows("/qPy█")
	if s.quit || len(s.source.Commands) > 0 {
		t.Errorf("quit: %v, commands: %v", s.quit, s.source.Commands)
	}
}

func TestQuittingWorksEverywhere(t *testing.T) {
	for _, keys := range []string{"q", "enter enter q", "? q", "/ ctrl+c", "p ctrl+c"} {
		if !start(t, uitest.Report()).press(keys).quit {
			t.Errorf("%q did not quit", keys)
		}
	}
	if !start(t, uitest.Report()).press("/").resize(20, 5).press("q").quit {
		t.Error("q did not quit a terminal that is too small")
	}
}

func TestHistoryFollowsNewEventsOnlyFromTheTop(t *testing.T) {
	s := start(t, uitest.Report()).press("h")
	happen := func(after time.Duration) {
		s.source.Events = append(s.source.Events, status.Event{At: uitest.Now.Add(after), Message: "News."})
		s.publish(uitest.Report())
	}
	happen(time.Second)
	s.shows("▸03:12:31").press("j").shows("▸03:11:15")
	happen(2 * time.Second)
	s.shows("03:12:32", "▸03:11:15")
}

func TestHistoryFromAGroupsPageIsThatGroups(t *testing.T) {
	start(t, uitest.Report()).press("j enter h").shows("batch › History", "Began to drain").lacks("Growing")
}

func TestHelpListsEveryBindingAndNoKeyHasTwo(t *testing.T) {
	s := prepare(t, uitest.Report(), Options{}).resize(80, 24).press("?")
	var taken []string
	for _, b := range s.bindings {
		s.shows(strings.Join(b.keys, " "), b.help)
		for _, key := range b.keys {
			if slices.Contains(taken, key) {
				t.Errorf("%q has two bindings", key)
			}
			taken = append(taken, key)
		}
	}
	s.press("?").shows("[Groups]")
}

func TestTheSmallestFirstScreenSaysHowToStop(t *testing.T) {
	prepare(t, uitest.Troubled(), Options{}).resize(60, 15).shows("p pause", "P pause all")
}

func TestAKnobIsHintedAtTurnsAndSaysWhatItDid(t *testing.T) {
	turns := 0
	knob := status.Knob{Key: "+", Label: "more load", Turn: func() string { turns++; return "The load is up." }}
	s := prepare(t, uitest.Report(), Options{Knobs: []status.Knob{knob}}).resize(60, 15)
	s.shows("+ more load").press("++").shows("The load is up.").wait(flashTime).lacks("The load is up.")
	s.press("s + esc / +")
	if turns != 2 {
		t.Errorf("%d turns, want 2: a dialog and a filter keep their keys", turns)
	}
}
