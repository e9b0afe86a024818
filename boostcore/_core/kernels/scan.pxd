"""Score the edge after each of a feature's blocks, and bound the gains inside each.

It takes three short loops. As one, its chain of dependent steps is too long for a processor to overlap with the next.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t

from boostcore._core.dataset cimport HAS_INSIDE
from boostcore._core.kernels.criteria cimport (
    Edges, Node, class_bound, class_gain, difference, edges_at, gain_from, has_interval, held_bounds, held_gains,
    leaves_enough_rows, leverage, reach, travel,
)
from boostcore._core.kernels.growth cimport CLASS_GINI, COUNT, Running, Scratch
from boostcore._core.kernels.cells cimport add, copy_cell
from boostcore._core.kernels.vector cimport (
    choose, equal, even_lanes, high_halves, inlined_void, larger, largest_lane, less, load, low_halves, odd_lanes,
    quad, quad_bits, smaller, splat, store, top_bits,
)


# A feature's blocks that have rows in the node. A block's place among them is not its number, which its tag gives.
cdef struct Blocks:
    const double* cells
    int count  # empty cells follow, up to a multiple of 4
    const uint16_t* tags
    bint have_insides


cdef struct Extremes:
    double gain  # of the best edge
    double bound  # of the best edge or inside


cdef inline Edges load_edges(const Running* running, Py_ssize_t at) noexcept nogil:
    return Edges(
        load(running.gradient + at), load(running.weight + at), load(running.magnitude + at), load(running.count + at)
    )


cdef inline void store_edges(const Running* running, Py_ssize_t at, Edges edges) noexcept nogil:
    store(running.gradient + at, edges.gradient)
    store(running.weight + at, edges.weight)
    store(running.magnitude + at, edges.magnitude)
    store(running.count + at, edges.count)


cdef inline Edges add_up(quad* sums, const double* cells) noexcept nogil:
    """Add four cells to the sums, and return the edges after each: transposed, so that each lane is one edge."""
    cdef quad first = sums[0] + load(cells), second = first + load(cells + 4), third = second + load(cells + 8)
    cdef quad fourth = second + (load(cells + 8) + load(cells + 12))
    sums[0] = fourth
    return Edges(
        low_halves(even_lanes(first, second), even_lanes(third, fourth)),
        low_halves(odd_lanes(first, second), odd_lanes(third, fourth)),
        high_halves(even_lanes(first, second), even_lanes(third, fourth)),
        high_halves(odd_lanes(first, second), odd_lanes(third, fourth)),
    )


cdef inline quad hold_gains(
    const Node* node, const Running* running, Py_ssize_t place, quad gains, double* floor
) noexcept nogil:
    cdef Edges edges = load_edges(running, place)
    cdef double undirected_count = -1 if (running.count - 1)[0] else node.count - node.n_missing
    cdef quad direction = choose(equal(edges.count, splat(undirected_count)), splat(0), splat(node.direction))
    cdef quad_bits is_wrong = less(direction * load(running.difference + place), splat(0))
    gains = choose(is_wrong | equal(edges.count, load(running.count + place - 1)), splat(-INFINITY), gains)
    if largest_lane(gains) >= floor[0]:
        # Without L2, an empty side makes the held gain NaN, and `smaller` then gives its second argument.
        gains = smaller(held_gains(node, edges.gradient, edges.weight, direction), gains)
        floor[0] = max(floor[0], largest_lane(gains))
    return gains


cdef inline quad free_gains(const Node* node, const Running* running, Py_ssize_t place) noexcept nogil:
    """It also keeps their terms for the bounds."""
    cdef Edges edges = load_edges(running, place)
    cdef quad d = difference(node, edges.gradient, edges.weight), lever = leverage(node, edges.weight)
    cdef quad fewest = splat(node.min_rows), most = splat(node.count - node.min_rows)
    store(running.difference + place, d)
    store(running.leverage + place, lever)
    return choose(less(edges.count, fewest) | less(most, edges.count), splat(-INFINITY), gain_from(node, d, lever))


cdef inline quad free_bounds(const Node* node, const Running* running, Py_ssize_t place, int direction) noexcept nogil:
    """Between each edge and the one before it, but for splits in the wrong direction."""
    cdef Edges start = load_edges(running, place - 1), end = load_edges(running, place)
    cdef quad before = load(running.difference + place - 1), after = load(running.difference + place)
    cdef quad spread = travel(node, end.magnitude - start.magnitude, end.weight - start.weight)
    cdef quad most, lever = larger(load(running.leverage + place - 1), load(running.leverage + place))
    if not direction:
        return gain_from(node, reach(node, before, after, spread), lever)
    most = (splat(direction) * (before + after) + spread) * splat(0.5) + splat(node.slack)
    return choose(less(splat(0), most), gain_from(node, most, lever), splat(-INFINITY))


cdef inline quad_bits have_insides(
    const Node* node, const Blocks* blocks, const Running* running, Py_ssize_t place
) noexcept nogil:
    cdef quad before = load(running.count + place - 1), after = load(running.count + place)
    return (
        top_bits(blocks.tags + place)
        & less(larger(before + splat(1), splat(node.min_rows)), after) & less(before, splat(node.count - node.min_rows))
    )


cdef inline inlined_void scan_sums(
    Node node, Blocks blocks, const double* start, Scratch out, double floor, Extremes* found, bint is_held
) noexcept nogil:
    cdef Running* running = &out.running
    cdef quad gains, bounds, sums = load(start), best = splat(-INFINITY)
    cdef Edges first, last
    cdef Py_ssize_t place
    store_edges(running, -4, edges_at(start))
    free_gains(&node, running, -4)
    for place in range(0, blocks.count, 4):
        store_edges(running, place, add_up(&sums, blocks.cells + 4 * place))
    for place in range(0, blocks.count, 4):
        gains = free_gains(&node, running, place)
        if is_held:
            gains = hold_gains(&node, running, place, gains, &floor)
        store(out.gains + place, gains)
        best = larger(best, gains)
    found.gain = largest_lane(best)
    for place in range(0, blocks.count if blocks.have_insides else 0, 4):
        bounds = free_bounds(&node, running, place, node.direction if is_held else 0)
        bounds = choose(have_insides(&node, &blocks, running, place), bounds, splat(-INFINITY))
        if is_held and has_interval(&node) and largest_lane(bounds) >= floor:
            first, last = load_edges(running, place - 1), load_edges(running, place)
            bounds = smaller(bounds, held_bounds(&node, &first, &last))
        store(out.bounds + place, bounds)
        best = larger(best, bounds)
    found.bound = largest_lane(best)


cdef inline Extremes scan_classes(Node node, Blocks blocks, const double* start, Scratch* out) noexcept nogil:
    cdef Extremes best = Extremes(-INFINITY, -INFINITY)
    cdef double* end = out.cells
    cdef double* before = out.cells + node.width
    cdef const double* cell
    cdef double gain = -INFINITY, bound
    cdef Py_ssize_t place
    cdef bint has_inside
    copy_cell(end, start, node.width)
    for place in range((blocks.count + 3) & ~3):
        cell, bound = blocks.cells + place * node.width, -INFINITY
        if cell[COUNT]:
            has_inside = blocks.have_insides and blocks.tags[place] >= HAS_INSIDE and cell[COUNT] > 1
            if has_inside:
                copy_cell(before, end, node.width)
            add(end, cell, node.width)
            gain = class_gain(&node, end) if leaves_enough_rows(&node, end[COUNT]) else -INFINITY
            if has_inside and node.min_rows < end[COUNT] and before[COUNT] < node.count - node.min_rows:
                bound = class_bound(&node, before, end)
        out.gains[place], out.bounds[place] = gain, bound
        best = Extremes(max(best.gain, gain), max(best.bound, gain, bound))
    return best


cdef inline Extremes scan(
    const Node* node, Blocks blocks, const double* start, Scratch* out, double floor
) noexcept nogil:
    """The cell `start` is on the left throughout. In a held node, what is below `floor` may be too high."""
    cdef Extremes found
    if node.criterion >= CLASS_GINI:
        return scan_classes(node[0], blocks, start, out)
    if node.is_held:  # a constant, so that free nodes pay nothing for the constraints
        scan_sums(node[0], blocks, start, out[0], floor, &found, True)
    else:
        scan_sums(node[0], blocks, start, out[0], floor, &found, False)
    return found
