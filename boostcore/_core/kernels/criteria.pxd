"""The gain of a split, and a bound on the gains inside a block.

With D = G_left H_right - G_right H_left, the least-squares gain is D^2 / (H_left H_right H). Mirror-image
splits get the same bits from it, so ties are real ties. Inside a block, D moves from its value at the
start to its value at the end by steps whose magnitudes have a known sum, the travel; so |D| stays under
(|start + end| + travel) / 2. H_left H_right is concave, so it is least at one of the ends.

Under monotone constraints, the sides' values are held to the node's interval, and may have to rise or to fall. Such
a split gains no more than a free one, so a scan works out this held gain only where the free one could matter. It
is a maximum of functions that are linear in the left sums, so within a block it is largest at a corner.
"""

from libc.math cimport INFINITY, fabs

from boostcore._core.kernels.growth cimport (
    ABSOLUTE_GRADIENT, CLASS_ERROR, CLASS_GINI, CLASSES, COUNT, GRADIENT, SIGN_ERROR, SPLIT_WEIGHT, SQUARES,
    Criterion, Tree, totals_of,
)
from boostcore._core.kernels.vector cimport (
    absolute, choose, equal, even_lanes, lane, larger, largest_lane, less, load, odd_lanes, quad, smaller, splat,
    sum_lanes,
)


# What the search needs to know about a node.
cdef struct Node:
    Criterion criterion
    int width
    const double* totals
    double gradient
    double weight
    double count
    double min_rows
    double l2
    double inverse_weight
    double square_unit
    double cost  # taken from every gain
    double least_gain  # a split must gain more
    double travel_by_magnitude
    double travel_by_weight
    double slack  # covers the rounding in a bound
    bint is_held  # by the interval or by the direction
    int direction  # of the feature that is being searched
    double n_missing  # in that feature. They have no place in its order, so parting them from the rest has no direction
    double lowest
    double highest
    double value  # the node's own, within the interval
    double waived_cost  # left out of `cost` if the interval holds the node itself, so that free gains bound held ones


cdef inline double largest_class(const double* cell, int width) noexcept nogil:
    cdef quad largest = splat(0)
    cdef int i
    for i in range(CLASSES, width, 4):
        largest = larger(largest, load(cell + i))
    return largest_lane(largest)


cdef inline quad held_values(const Node* node, quad gradient, quad weight) noexcept nogil:
    """The Newton values of four sides, within the node's interval."""
    cdef quad values = -gradient / (weight + splat(node.l2))
    return smaller(larger(values, splat(node.lowest)), splat(node.highest))


cdef inline bint has_interval(const Node* node) noexcept nogil:
    return node.lowest > -INFINITY or node.highest < INFINITY


cdef inline void hold(Node* node, double lowest, double highest) noexcept nogil:
    cdef double free_value = -node.gradient / (node.weight + node.l2), pooled = -node.gradient * node.inverse_weight
    node.lowest, node.highest, node.direction, node.n_missing, node.waived_cost = lowest, highest, 0, 0, 0
    node.is_held, node.value = has_interval(node), min(max(free_value, lowest), highest)
    if node.is_held and not (node.value == free_value and lowest <= pooled <= highest):
        node.cost, node.waived_cost = 0, node.cost


cdef inline void direct(Node* node, int direction, double n_missing) noexcept nogil:
    node.n_missing = n_missing
    node.direction, node.is_held = direction, direction or has_interval(node)


cdef inline double step_of_rounding(const Node* node) noexcept nogil:
    """The most that one unit of the grid, in a row's gradient and in its weight, moves D."""
    return node.weight + 2 * node.l2 + fabs(node.gradient)


cdef inline Node describe(const Tree* tree, int leaf) noexcept nogil:
    cdef const double* totals = totals_of(tree, leaf)
    cdef Node node
    node.criterion, node.width, node.totals = tree.batch.criterion, tree.batch.width, totals
    node.gradient, node.weight, node.count = totals[GRADIENT], totals[SPLIT_WEIGHT], totals[COUNT]
    node.square_unit = tree.square_unit
    node.min_rows = tree.batch.settings.min_rows
    node.l2 = tree.l2 if node.criterion == SQUARES else 0
    node.inverse_weight = 1 / (node.weight + 2 * node.l2)
    node.cost = node.least_gain = node.slack = 0
    node.travel_by_magnitude, node.travel_by_weight = node.weight + 2 * node.l2, fabs(node.gradient)
    cdef double magnitude = node.weight if node.criterion == CLASS_GINI else totals[ABSOLUTE_GRADIENT]
    if node.criterion == SQUARES or node.criterion == CLASS_GINI:
        node.cost = node.gradient * node.gradient * (1 / (node.weight + node.l2) - node.inverse_weight)
        node.least_gain = 1e-20 * magnitude * magnitude * node.inverse_weight  # less is the grid's noise
        node.slack = 1e-13 * magnitude * (node.weight + 2 * node.l2)
        if tree.leaves[leaf].steepest < INFINITY:
            node.slack += node.count * step_of_rounding(&node)
            node.travel_by_magnitude, node.travel_by_weight = 0, tree.leaves[leaf].steepest
    elif node.criterion == SIGN_ERROR:
        node.cost, node.travel_by_magnitude, node.travel_by_weight = fabs(node.gradient), 2, 0
        if leaf == 0 and tree.n_leaves == 1 and tree.batch.settings.max_leaves == 2:
            node.least_gain = -INFINITY  # a stump votes both ways, even where a constant would do as well
    else:
        node.cost = largest_class(totals, node.width)
    hold(&node, tree.leaves[leaf].lowest, tree.leaves[leaf].highest)
    return node


cdef inline bint is_pure(const Node* node) noexcept nogil:
    if node.criterion == SQUARES:
        return node.totals[ABSOLUTE_GRADIENT] == 0
    if node.criterion == SIGN_ERROR:
        return node.totals[ABSOLUTE_GRADIENT] == node.cost
    return largest_class(node.totals, node.width) == node.weight


cdef inline quad difference(const Node* node, quad gradient, quad weight) noexcept nogil:
    cdef quad l2 = splat(node.l2), right_gradient = splat(node.gradient) - gradient
    if node.criterion == SIGN_ERROR:
        return gradient - right_gradient
    return gradient * (splat(node.weight) - weight + l2) - right_gradient * (weight + l2)


cdef inline quad balance(const Node* node, quad weight) noexcept nogil:
    return (weight + splat(node.l2)) * (splat(node.weight) - weight + splat(node.l2))


cdef inline quad leverage(const Node* node, quad weight) noexcept nogil:
    """What D^2 is multiplied by."""
    return splat(node.inverse_weight) / balance(node, weight)


cdef inline quad travel(const Node* node, quad magnitude, quad weight) noexcept nogil:
    return magnitude * splat(node.travel_by_magnitude) + weight * splat(node.travel_by_weight)


cdef inline quad gain_from(const Node* node, quad difference, quad leverage) noexcept nogil:
    if node.criterion == SIGN_ERROR:
        return absolute(difference) - splat(node.cost)
    return difference * difference * leverage - splat(node.cost)


cdef inline quad gain_of_side(const Node* node, quad value, quad gradient, quad weight) noexcept nogil:
    """What a side gains by leaving the node's value for its own."""
    return (splat(node.value) - value) * (gradient + gradient + (weight + splat(node.l2)) * (value + splat(node.value)))


cdef inline quad held_gains(const Node* node, quad gradient, quad weight, quad direction) noexcept nogil:
    """Of four splits, from their left sums. Votes have no size, so all that holds them is the direction."""
    cdef quad none = splat(-INFINITY), zero = splat(0)
    if node.criterion == SIGN_ERROR:
        return choose(less(direction * difference(node, gradient, weight), zero), none, -none)
    cdef quad right_gradient = splat(node.gradient) - gradient, right_weight = splat(node.weight) - weight
    cdef quad left = held_values(node, gradient, weight), right = held_values(node, right_gradient, right_weight)
    cdef quad gains = gain_of_side(node, left, gradient, weight)
    gains = gains + gain_of_side(node, right, right_gradient, right_weight) - splat(node.l2 * node.value * node.value)
    return choose(less(direction * (right - left), zero) | equal(left, right), none, gains)


cdef inline quad gains_of(const Node* node, quad gradient, quad weight) noexcept nogil:
    """The gains of four splits, from their left sums."""
    cdef quad gains = gain_from(node, difference(node, gradient, weight), leverage(node, weight))
    return smaller(gains, held_gains(node, gradient, weight, splat(node.direction))) if node.is_held else gains


# The left sums at four edges.
cdef struct Edges:
    quad gradient
    quad weight
    quad magnitude
    quad count


cdef inline quad held_bounds(const Node* node, const Edges* start, const Edges* end) noexcept nogil:
    """Bounds on the held gains between four pairs of edges. A side with no weight has no value to hold."""
    cdef quad middle = (start.gradient + end.gradient) * splat(0.5), direction = splat(node.direction)
    cdef quad spread = (end.magnitude - start.magnitude) * splat(0.5) + splat(1e-12 * node.totals[ABSOLUTE_GRADIENT])
    cdef quad bounds = splat(-INFINITY), gradient
    cdef int side
    for side in range(2):
        gradient = middle + spread if side else middle - spread
        bounds = larger(bounds, held_gains(node, gradient, start.weight, direction))
        bounds = larger(bounds, held_gains(node, gradient, end.weight, direction))
    cdef quad lightest = smaller(start.weight, splat(node.weight) - end.weight) + splat(node.l2)
    return choose(less(lightest, splat(1)), splat(INFINITY), bounds)


cdef inline Edges edges_at(const double* cell) noexcept nogil:
    return Edges(splat(cell[GRADIENT]), splat(cell[SPLIT_WEIGHT]), splat(cell[ABSOLUTE_GRADIENT]), splat(cell[COUNT]))


cdef inline quad reach(const Node* node, quad start, quad end, quad travel) noexcept nogil:
    return (absolute(start + end) + travel) * splat(0.5) + splat(node.slack)


cdef inline quad class_differences(const Node* node, const double* left, int i) noexcept nogil:
    cdef quad classes = load(left + i)
    cdef double weight = left[SPLIT_WEIGHT]
    return classes * splat(node.weight - weight) - (load(node.totals + i) - classes) * splat(weight)


cdef inline double class_balance(const Node* node, const double* left) noexcept nogil:
    return lane(balance(node, splat(left[SPLIT_WEIGHT])), 0)


cdef inline double majorities(const Node* node, const double* most_left, const double* least_left) noexcept nogil:
    """The heaviest class on the left of one split plus the heaviest on the right of another."""
    cdef quad right = splat(0)
    cdef int i
    for i in range(CLASSES, node.width, 4):
        right = larger(right, load(node.totals + i) - load(least_left + i))
    return largest_class(most_left, node.width) + largest_lane(right)


cdef inline double class_gain(const Node* node, const double* left) noexcept nogil:
    """Gini's gain is the sum over classes of the least-squares gain of the class's indicator."""
    cdef quad d, squares = splat(0)
    cdef int i
    if node.criterion == CLASS_ERROR:
        return majorities(node, left, left) - node.cost
    for i in range(CLASSES, node.width, 4):
        d = class_differences(node, left, i)
        squares = squares + d * d
    return sum_lanes(squares) / class_balance(node, left) * node.inverse_weight - node.cost


cdef inline double gain_at(const Node* node, const double* left) noexcept nogil:
    if node.criterion >= CLASS_GINI:
        return class_gain(node, left)
    return lane(gains_of(node, splat(left[GRADIENT]), splat(left[SPLIT_WEIGHT])), 0)


cdef inline double class_bound(const Node* node, const double* start, const double* end) noexcept nogil:
    cdef quad own, others, d, squares = splat(0)
    cdef int i
    if node.criterion == CLASS_ERROR:
        return majorities(node, end, start) - node.cost
    for i in range(CLASSES, node.width, 4):
        own = load(end + i) - load(start + i)
        others = splat(end[SPLIT_WEIGHT] - start[SPLIT_WEIGHT]) - own
        d = own * (splat(node.weight) - load(node.totals + i)) + others * load(node.totals + i)
        d = reach(node, class_differences(node, start, i), class_differences(node, end, i), d)
        squares = squares + d * d
    cdef double least_balance = min(class_balance(node, start), class_balance(node, end))
    return sum_lanes(squares) / least_balance * node.inverse_weight - node.cost


cdef inline double bound_between(const Node* node, const double* start, const double* end) noexcept nogil:
    """A bound on the gains between two splits, from the left sums of each."""
    if node.criterion >= CLASS_GINI:
        return class_bound(node, start, end)
    cdef quad weights = odd_lanes(load(start), load(end)), steps = load(end) - load(start)
    cdef quad d = difference(node, even_lanes(load(start), load(end)), weights), lever = leverage(node, weights)
    cdef quad t = travel(node, splat(lane(steps, ABSOLUTE_GRADIENT)), splat(lane(steps, SPLIT_WEIGHT)))
    cdef quad bound = gain_from(node, reach(node, d, odd_lanes(d, d), t), larger(lever, odd_lanes(lever, lever)))
    cdef Edges first, last
    if node.is_held:
        first, last = edges_at(start), edges_at(end)
        bound = smaller(bound, held_bounds(node, &first, &last))
    return lane(bound, 0)


cdef inline bint leaves_enough_rows(const Node* node, double left_rows) noexcept nogil:
    return node.min_rows <= left_rows <= node.count - node.min_rows
