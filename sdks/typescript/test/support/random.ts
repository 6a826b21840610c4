/** `random` gives numbers in [0, 1) and `below` gives integers, the same for the same seed. */
export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  const random = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  return { random, below: (limit: number) => Math.floor(random() * limit) };
}
