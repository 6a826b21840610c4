type Listeners<Events extends Record<keyof Events, unknown[]>> = {
  [Name in keyof Events]?: readonly ((...args: Events[Name]) => void)[];
};

export type Emit<Events extends Record<keyof Events, unknown[]>> = <Name extends keyof Events>(
  name: Name,
  ...args: Events[Name]
) => void;

/** Calls listeners by name. `Events` maps each name to its listeners' parameters. */
export class Emitter<Events extends Record<keyof Events, unknown[]>> {
  /** @internal Gets every event, before the listeners do. */
  forward: Emit<Events> | undefined;
  readonly #listeners: Listeners<Events> = {};

  /** Adds a listener, and returns a function that removes it. */
  on<Name extends keyof Events>(name: Name, listener: (...args: Events[Name]) => void): () => void {
    this.#listeners[name] = [...(this.#listeners[name] ?? []), listener];
    return () => {
      this.#listeners[name] = this.#listeners[name]?.filter((other) => other !== listener);
    };
  }

  /** @internal */
  protected emit<Name extends keyof Events>(name: Name, ...args: Events[Name]): void {
    const listeners = this.#listeners[name] ?? [];
    this.forward?.(name, ...args);
    for (const listener of listeners) {
      try {
        listener(...args);
      } catch (error) {
        // As with DOM events, the error is reported as uncaught and the other listeners still run.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}
