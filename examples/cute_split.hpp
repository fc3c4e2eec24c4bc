using Tile = Layout<Shape<_8, _64>>;
auto [first, second] = split(Tile{});
auto count = size(first);
