import { newToken } from "../../e2e/traffic.mjs";

const ADDRESS = "1/2 Königstraße #3, A & B";
const point = { latitude: 1.5, longitude: -2 };
const place = { geometry: { location: {} } };

const call = (name, path, given) => ({
  name: `maps_${name}`,
  arguments: given,
  requests: [`GET maps.googleapis.com/maps/api/${path}/json`],
});

export default {
  secrets: { GOOGLE_MAPS_API_KEY: newToken("AIza") },
  hosts: ["maps.googleapis.com"],
  everyTool: true,
  reply: { status: "OK", results: [place], result: place, rows: [], routes: [] },
  calls: [
    call("geocode", "geocode", { address: ADDRESS }),
    call("reverse_geocode", "geocode", point),
    call("search_places", "place/textsearch", { query: "tea", location: point, radius: 5 }),
    call("place_details", "place/details", { place_id: "ChIJ-a_b" }),
    call("distance_matrix", "distancematrix", { origins: ["a", "b"], destinations: ["c"] }),
    call("elevation", "elevation", { locations: [point] }),
    call("directions", "directions", { origin: ADDRESS, destination: "1.5,-2" }),
  ],
};
