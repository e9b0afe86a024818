"""One pass over a feature's cells, which scores the edge after each block and bounds the gains inside it."""

from libc.math cimport INFINITY

from boostcore._core.kernels.criteria cimport (
    Edges, Node, class_bound, class_gain, difference, edges_at, gain_from, has_interval, held_bounds, held_gains,
    leaves_enough_rows, leverage, reach, travel,
)
from boostcore._core.kernels.growth cimport CLASS_GINI, COUNT, Scratch
from boostcore._core.kernels.histogram cimport add, copy_cell
from boostcore._core.kernels.vector cimport (
    choose, equal, even_lanes, high_halves, inlined_void, larger, largest_lane, less, load, low_halves, odd_lanes,
    previous_lanes, quad, quad_bits, smaller, splat, store,
)


cdef struct Blocks:
    const double* cells
    int count  # a multiple of 4
    const double* lows  # NULL if no block has an inside to search
    const double* highs


cdef struct Extremes:
    double gain  # of the best edge
    double bound  # of the best edge or inside


# Four edges, and what the gains and bounds there are made of.
cdef struct Terms:
    Edges edges
    quad difference
    quad leverage
    quad travel


# How far a scan has come.
cdef struct Scan:
    quad sums  # the cell that is left of the next block
    Terms last  # only the last lanes count
    quad best_gains
    quad best_bounds
    double floor


cdef inline Terms terms_at(const Node* node, Edges edges) noexcept nogil:
    cdef Terms terms
    terms.edges, terms.difference = edges, difference(node, edges.gradient, edges.weight)
    terms.leverage, terms.travel = leverage(node, edges.weight), travel(node, edges.magnitude, edges.weight)
    return terms


cdef inline Edges add_up(quad* sums, quad first, quad second, quad third, quad fourth) noexcept nogil:
    """Add four cells to the sums, and return the edges after each: transposed, so that each lane is one edge."""
    first, fourth = sums[0] + first, third + fourth
    second = first + second
    third, fourth = second + third, second + fourth
    sums[0] = fourth
    return Edges(
        low_halves(even_lanes(first, second), even_lanes(third, fourth)),
        low_halves(odd_lanes(first, second), odd_lanes(third, fourth)),
        high_halves(even_lanes(first, second), even_lanes(third, fourth)),
        high_halves(odd_lanes(first, second), odd_lanes(third, fourth)),
    )


cdef inline quad bounds_up_to(const Node* node, const Terms* last, const Terms* terms, int direction) noexcept nogil:
    """Free bounds between each edge and the one before it, but for splits in the wrong direction."""
    cdef quad before = previous_lanes(last.difference, terms.difference)
    cdef quad spread = terms.travel - previous_lanes(last.travel, terms.travel)
    cdef quad most, lever = larger(previous_lanes(last.leverage, terms.leverage), terms.leverage)
    if not direction:
        return gain_from(node, reach(node, before, terms.difference, spread), lever)
    most = (splat(direction) * (before + terms.difference) + spread) * splat(0.5) + splat(node.slack)
    return choose(less(splat(0), most), gain_from(node, most, lever), splat(-INFINITY))


cdef inline quad hold_bounds(const Node* node, const Edges* last, const Edges* edges, quad bounds) noexcept nogil:
    cdef Edges before = Edges(
        previous_lanes(last.gradient, edges.gradient), previous_lanes(last.weight, edges.weight),
        previous_lanes(last.magnitude, edges.magnitude), edges.count,
    )
    return smaller(bounds, held_bounds(node, &before, edges))


cdef inline inlined_void scan_four(
    const Node* node, Scan* scan, const Blocks* blocks, Py_ssize_t block, double undirected_count, Scratch* out,
    bint is_held,
) noexcept nogil:
    cdef const double* at = blocks.cells + 4 * block
    cdef Terms terms = terms_at(node, add_up(&scan.sums, load(at), load(at + 4), load(at + 8), load(at + 12)))
    cdef quad none = splat(-INFINITY), fewest = splat(node.min_rows), most = splat(node.count - node.min_rows)
    cdef quad count = terms.edges.count, count_before = previous_lanes(scan.last.edges.count, count), bounds, direction
    cdef quad gains = gain_from(node, terms.difference, terms.leverage)
    cdef quad_bits has_inside
    gains = choose(less(count, fewest) | less(most, count), none, gains)
    if is_held:
        direction = choose(equal(count, splat(undirected_count)), splat(0), splat(node.direction))
        gains = choose(less(direction * terms.difference, splat(0)) | equal(count, count_before), none, gains)
        if largest_lane(gains) >= scan.floor:
            # Without L2, an empty side makes the held gain NaN, and `smaller` then gives its second argument.
            gains = smaller(held_gains(node, terms.edges.gradient, terms.edges.weight, direction), gains)
            scan.floor = max(scan.floor, largest_lane(gains))
    store(out.gains + block, gains)
    scan.best_gains = larger(scan.best_gains, gains)
    if blocks.lows:
        has_inside = less(load(blocks.lows + block), load(blocks.highs + block))
        has_inside = has_inside & less(larger(count_before + splat(1), fewest), count) & less(count_before, most)
        bounds = choose(has_inside, bounds_up_to(node, &scan.last, &terms, node.direction if is_held else 0), none)
        if is_held and has_interval(node) and largest_lane(bounds) >= scan.floor:
            bounds = hold_bounds(node, &scan.last.edges, &terms.edges, bounds)
        store(out.bounds + block, bounds)
        scan.best_bounds = larger(scan.best_bounds, bounds)
    scan.last = terms


cdef inline inlined_void scan_sums(
    Node node, Blocks blocks, const double* start, Scratch* out, double floor, Extremes* found, bint is_held
) noexcept nogil:
    cdef quad none = splat(-INFINITY)
    cdef Scan scan
    cdef double undirected_count = -1 if start[COUNT] else node.count - node.n_missing
    cdef Py_ssize_t block
    scan.sums, scan.last = load(start), terms_at(&node, edges_at(start))
    scan.best_gains, scan.best_bounds, scan.floor = none, none, floor
    for block in range(0, blocks.count, 4):
        scan_four(&node, &scan, &blocks, block, undirected_count, out, is_held)
    found[0] = Extremes(largest_lane(scan.best_gains), largest_lane(larger(scan.best_gains, scan.best_bounds)))


cdef inline Extremes scan_classes(Node node, Blocks blocks, const double* start, Scratch* out) noexcept nogil:
    cdef Extremes best = Extremes(-INFINITY, -INFINITY)
    cdef double* end = out.running
    cdef double* before = out.running + node.width
    cdef const double* cell
    cdef double gain = -INFINITY, bound
    cdef Py_ssize_t block
    cdef bint has_inside
    copy_cell(end, start, node.width)
    for block in range(blocks.count):
        cell, bound = blocks.cells + block * node.width, -INFINITY
        if cell[COUNT]:
            has_inside = blocks.lows and blocks.lows[block] < blocks.highs[block] and cell[COUNT] > 1
            if has_inside:
                copy_cell(before, end, node.width)
            add(end, cell, node.width)
            gain = class_gain(&node, end) if leaves_enough_rows(&node, end[COUNT]) else -INFINITY
            if has_inside and node.min_rows < end[COUNT] and before[COUNT] < node.count - node.min_rows:
                bound = class_bound(&node, before, end)
        out.gains[block], out.bounds[block] = gain, bound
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
        scan_sums(node[0], blocks, start, out, floor, &found, True)
    else:
        scan_sums(node[0], blocks, start, out, floor, &found, False)
    return found
