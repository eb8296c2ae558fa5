import { createRoot } from "react-dom/client";
import "./styles/theme.css";

const root = document.getElementById("designer");
if (root) createRoot(root).render(<p>The designer is loading.</p>);
