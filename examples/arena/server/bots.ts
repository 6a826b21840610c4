import { distance, Key, PILLARS, type Point, TICK_RATE } from "../shared/movement.js";
import type { Game, Player } from "./game.js";

const FULL_POCKETS = 4;
const CHASE_WITHIN = 8;
const DASH_WITHIN = 4;
/** Per tick, so that a bot takes about as long to react as a person. */
const DASH_CHANCE = 0.12;

/** The keys that a bot holds in this tick. */
export function botKeys(game: Game, bot: Player): number {
  if (game.result !== null) return 0;
  const lastCall = game.ticksLeft < 6 * TICK_RATE && bot.gems > 0;
  if (bot.gems >= FULL_POCKETS || lastCall) {
    return towards(bot.body, game.teams[bot.team].secret.vault);
  }
  const carriers = [...game.players].filter(({ team, gems }) => team !== bot.team && gems > 1);
  const prey = nearest(
    bot.body,
    carriers.map(({ body }) => body),
  );
  if (prey && bot.body.cooldown === 0 && distance(bot.body, prey) < CHASE_WITHIN) {
    const dash = distance(bot.body, prey) < DASH_WITHIN && Math.random() < DASH_CHANCE;
    return towards(bot.body, prey) | (dash ? Key.Dash : 0);
  }
  // Leaving a gem to a nearer teammate keeps the team from walking in a clump.
  const team = [...game.players].filter(({ team }) => team === bot.team).map(({ body }) => body);
  const mine = [...game.gems].filter((gem) => nearest(gem, team) === bot.body);
  return towards(bot.body, nearest(bot.body, mine) ?? { x: 0, y: 0 });
}

function nearest(from: Point, points: Point[]): Point | undefined {
  return [...points].sort((a, b) => distance(from, a) - distance(from, b))[0];
}

function towards(from: Point, to: Point): number {
  if (distance(from, to) < 0.5) return 0;
  let angle = Math.atan2(to.y - from.y, to.x - from.x);
  const ahead = { x: from.x + Math.cos(angle), y: from.y + Math.sin(angle) };
  if (PILLARS.some((pillar) => distance(ahead, pillar) < pillar.radius)) angle += Math.PI / 2;
  const axis = (part: number, less: number, more: number): number =>
    Math.abs(part) < 0.38 ? 0 : part < 0 ? less : more;
  return axis(Math.cos(angle), Key.Left, Key.Right) | axis(Math.sin(angle), Key.Down, Key.Up);
}
