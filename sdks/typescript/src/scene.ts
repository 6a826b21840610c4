import { sameBytes } from "./bytes.js";
import { clamp } from "./clamp.js";
import { type Emit, Emitter } from "./emitter.js";
import { poseOf } from "./pose.js";
import { Replica } from "./replica.js";
import type { SceneEntity, SceneEvents } from "./scene/events.js";
import type { Terms } from "./scene/holder.js";
import { Intake } from "./scene/intake.js";
import { Loss } from "./scene/loss.js";
import type { InputAck, Snapshot } from "./snapshot.js";
import { Timeline } from "./timeline.js";
import { readDatagramHeader, type Welcome } from "./wire/messages.js";
import { Reader } from "./wire/reader.js";

/** A relay's tick rates are well within these. */
const SHORTEST_TICK = 1e-4;
const LONGEST_TICK = 1e4;

/** What a scene needs of a welcome. */
type World = Pick<Welcome, "tickRate" | "precision" | "upAxis"> &
  Partial<Pick<Welcome, "datagrams">>;

/**
 * A connection's view as it should be drawn. It does no I/O and has no clock.
 *
 * Give it each frame as it arrives, and advance it once for each rendered frame. Its memory is
 * bounded even if it is never advanced.
 */
export class Scene extends Emitter<SceneEvents> {
  readonly #intake: Intake;
  readonly #emit: Emit<SceneEvents> = (name, ...args) => this.emit(name, ...args);
  #replica: Replica;
  #timeline: Timeline<null>;
  #loss = new Loss();
  #earlierStalls = 0;
  /** The newest frame's or datagram's time. */
  #time = 0;
  /** The newest frame is continued by one that has not come yet. */
  #isMidFrame = false;
  #inputAck: InputAck | undefined;
  #unheardAck: SceneEvents["inputAck"] | undefined;

  /** An empty scene for the connection that got this welcome. */
  constructor(welcome: World) {
    super();
    this.#replica = new Replica(welcome);
    this.#intake = new Intake(termsOf(welcome));
    this.#timeline = new Timeline(this.#intake.terms.tick);
  }

  /**
   * Starts on a new connection. The next advance plays what the old one had left waiting, and then
   * every entity leaves.
   */
  reconnect(welcome: World): void {
    const { extraDelay, stalls } = this;
    this.#intake.reconnect(this.#replica, this.#time, termsOf(welcome));
    this.#replica = new Replica(welcome);
    this.#timeline = new Timeline(this.#intake.terms.tick);
    this.#timeline.extraDelay = extraDelay;
    this.#loss = new Loss();
    this.#earlierStalls = stalls;
    this.#time = 0;
    this.#isMidFrame = false;
    this.#inputAck = this.#unheardAck = undefined;
  }

  /**
   * Takes the connection's next frame, which arrived at `now` seconds on any steady clock.
   *
   * @throws {ProtocolError} End the connection.
   */
  receive(frame: Uint8Array, now: number): void {
    const snapshot = this.#replica.apply(frame);
    const { timeMicros, restart, more } = snapshot.header;
    const time = timeMicros / 1e6;
    // Datagrams overtake frames, so beside them only the flag says that the clock went back.
    if (restart || (time < this.#time && !this.#intake.terms.hasDatagrams)) {
      this.#timeline.restart();
      this.#intake.restart(time);
      this.#time = time;
    }
    this.#isMidFrame = more;
    this.#take(snapshot, now);
  }

  /**
   * Takes a datagram, as {@link receive} takes a frame.
   *
   * @throws {ProtocolError} End the connection.
   */
  receiveDatagram(datagram: Uint8Array, now: number): void {
    this.#loss.count(readDatagramHeader(new Reader(datagram)).number);
    this.#timeline.setSpareIntervals(this.#loss.spareTicks);
    const snapshot = this.#replica.applyDatagram(datagram);
    if (snapshot) this.#take(snapshot, now);
  }

  #take(snapshot: Snapshot, now: number): void {
    const sent = snapshot.header.timeMicros / 1e6;
    this.#time = Math.max(this.#time, sent);
    if (!snapshot.header.more) this.#timeline.insert(sent, now, null);
    const horizon = this.#timeline.oldestTime ?? -Infinity;
    this.#intake.take(snapshot, sent, this.#time, horizon);
    this.#intake.followAvatar(this.#replica);

    const { inputAck: ack, avatar } = this.#replica;
    const old = this.#inputAck;
    if (ack && !(ack.sequence === old?.sequence && sameBytes(ack.state, old.state))) {
      this.#inputAck = ack;
      this.#unheardAck = [ack, avatar && poseOf(avatar, this.#intake.terms.up)];
    }
  }

  /** Moves on by `dt` seconds of real time: tells the game what is due, then poses the entities. */
  advance(dt: number): void {
    const ack = this.#unheardAck;
    this.#unheardAck = undefined;
    if (ack) this.emit("inputAck", ...ack);

    const before = this.#timeline.time;
    this.#timeline.advance(dt);
    const { time, newestTime } = this.#timeline;
    if (!this.#isMidFrame) this.#intake.catchUp(this.#replica, this.#time);
    const { script, stage } = this.#intake;
    for (let cue; (cue = script.nextDue(time));) stage.play(cue, this.#emit);
    if (time === undefined) return;
    const moved = time - (before ?? time);
    stage.advance({ time, moved, stalled: time === newestTime && dt > moved ? dt - moved : 0 });
  }

  /** Every entity to draw, by id, in the order that they entered. */
  get entities(): ReadonlyMap<bigint, SceneEntity> {
    return this.#intake.stage.shown;
  }

  /** The viewer's avatar, at render time like any other entity. */
  get avatar(): SceneEntity | undefined {
    return this.#intake.stage.avatar;
  }

  /** The view as last received, which is ahead of what is drawn. */
  get replica(): Omit<Replica, "apply" | "applyDatagram"> {
    return this.#replica;
  }

  /** The game time that is being drawn, in seconds. Undefined before the first frame is. */
  get renderTime(): number | undefined {
    return this.#timeline.time;
  }

  /** {@link Timeline.delay} */
  get delay(): number {
    return this.#timeline.delay;
  }

  /** {@link Timeline.jitter} */
  get jitter(): number {
    return this.#timeline.jitter;
  }

  /** How many times it has run out of frames, over all connections. */
  get stalls(): number {
    return this.#earlierStalls + this.#timeline.stalls;
  }

  /** {@link Timeline.extraDelay} */
  get extraDelay(): number {
    return this.#timeline.extraDelay;
  }

  set extraDelay(seconds: number) {
    this.#timeline.extraDelay = seconds;
  }
}

function termsOf({ tickRate, upAxis, datagrams = false }: World): Terms {
  const tick = clamp(1 / tickRate, SHORTEST_TICK, LONGEST_TICK);
  return { tick, up: upAxis, hasDatagrams: datagrams };
}
