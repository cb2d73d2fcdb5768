package conformance_test

import (
	"context"
	"errors"
	"fmt"
)

// These are the points of a crash other than the driver's Saves, which count from 1.
const (
	// beforeWork is when the operation is recorded as begun, and nothing is done.
	beforeWork = -1
	// afterWork is when all is done, and the operation is not recorded as finished.
	afterWork = -2
	never     = -3
)

var errCrash = errors.New("the process has died")

// A crash ends one process at a point. The driver meets it as a Save that fails,
// after which the contract allows it no side effect; that is checked too.
type crash struct {
	at int
	// stored says whether the Save at that point reached the state.
	stored bool

	saves    int
	happened bool
	// writes is how many the gateway had seen by then.
	writes int
}

func (c *crash) String() string {
	switch {
	case c == nil:
		return "with no crash"
	case c.at == beforeWork:
		return "with a crash before its first step"
	case c.at == afterWork:
		return "with a crash after its last step"
	case c.stored:
		return fmt.Sprintf("with a crash at Save %d, which is stored", c.at)
	}
	return fmt.Sprintf("with a crash at Save %d, which is lost", c.at)
}

func (c *crash) pass(g *gateway, point int) error {
	if point == c.at {
		c.happened, c.writes = true, len(g.writes())
	}
	if c.happened {
		return errCrash
	}
	return nil
}

func (c *crash) save(g *gateway, store func()) error {
	if c.saves++; c.saves != c.at || c.stored {
		store()
	}
	return c.pass(g, c.saves)
}

// run runs an operation that may meet the crash, and fails if that goes wrong otherwise.
func (c *crash) run(n *node, operation func(*crash) error) error {
	err := operation(c)
	switch late := n.gateway.writes()[c.writes:]; {
	case !c.happened:
		return err
	case err == nil:
		return errors.New("the driver reported success although a Save failed")
	case len(late) > 0:
		return fmt.Errorf("the driver went on writing after a Save failed: %v", late)
	}
	return nil
}

// eachCrash calls round with every point in turn. It must return the most Saves
// that any of its operations tried.
func eachCrash(round func(point crash) (saves int, err error)) error {
	for _, at := range []int{beforeWork, afterWork} {
		if _, err := round(crash{at: at}); err != nil {
			return err
		}
	}
	for at := 1; ; at++ {
		saves, err := round(crash{at: at})
		if err != nil || saves < at {
			return err
		}
		if _, err := round(crash{at: at, stored: true}); err != nil {
			return err
		}
	}
}

// converge brings the node to an edition, or deletes it if that is 0.
func (n *node) converge(ctx context.Context, edition int, c *crash) error {
	if edition == 0 {
		return n.down(ctx, c)
	}
	return n.up(ctx, edition, c)
}

// crashAndRecover crashes on the way to one edition, and has the next process go
// to another, or the same. It returns how many Saves the first one tried.
func (n *node) crashAndRecover(ctx context.Context, first, second int, c crash) (saves int, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("going to edition %d %s, and then to edition %d: %w", first, &c, second, err)
		}
	}()
	if err := c.run(n, func(c *crash) error { return n.converge(ctx, first, c) }); err != nil {
		return 0, err
	}
	left, err := n.look(ctx)
	if err != nil {
		return 0, err
	}
	if c.happened || first != second {
		if err := n.converge(ctx, second, nil); err != nil {
			return 0, err
		}
	}
	now, err := n.expect(ctx, second)
	for name, o := range now {
		if old, ok := left[name]; ok && old.Value == o.Value && old.ID != o.ID {
			return 0, fmt.Errorf("%s was as it should be, and has been made again", name)
		}
	}
	return c.saves, err
}

// crashAgainAndAgain has each process die one point later than the one before,
// until one gets through.
func (n *node) crashAgainAndAgain(ctx context.Context, edition int) error {
	for i := 0; ; i++ {
		c := &crash{at: 1 + i/2, stored: i%2 == 1}
		if err := c.run(n, func(c *crash) error { return n.converge(ctx, edition, c) }); err != nil {
			return fmt.Errorf("going to edition %d %s: %w", edition, c, err)
		}
		if !c.happened {
			_, err := n.expect(ctx, edition)
			return err
		}
	}
}

// crashesConverge takes the node through its life once for each point.
func crashesConverge(ctx context.Context, n *node) error {
	if err := n.down(ctx, nil); err != nil {
		return err
	}
	if n.costly {
		for _, edition := range []int{1, 2, 0} {
			if err := n.crashAgainAndAgain(ctx, edition); err != nil {
				return err
			}
		}
		return nil
	}
	return eachCrash(func(point crash) (most int, err error) {
		for _, edition := range []int{1, 2, 0} {
			saves, err := n.crashAndRecover(ctx, edition, edition, point)
			if err == nil && edition != 0 {
				err = n.expectNoChange(ctx, edition)
			}
			if err != nil {
				return 0, err
			}
			most = max(most, saves)
		}
		return most, nil
	})
}

// crashedCreationIsDeleted shows that nothing is made before it is recorded.
func crashedCreationIsDeleted(ctx context.Context, n *node) error {
	if err := n.down(ctx, nil); err != nil {
		return err
	}
	if n.costly {
		_, err := n.crashAndRecover(ctx, 1, 0, crash{at: 1})
		return err
	}
	return eachCrash(func(point crash) (int, error) { return n.crashAndRecover(ctx, 1, 0, point) })
}
